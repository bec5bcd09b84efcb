// Command faultd is the bank example's daemon with faults on its links, for tests. It obeys lines on
// standard input, each of which acts on the connections that this node dials:
//
//	cut ADDRESS
//	delay ADDRESS DURATION
//	heal
//
// Its balancer waits seconds where a real one waits tens of them. If LEDGER_VERSION is set, it also has
// that build of package ledger, and WALLET_BUILD does the same for package wallet. CLOCK_OFFSET is a duration
// by which its clock is ahead.
//
// It also serves package books, for the chaos test. It exits when its input ends, so that it does not outlive the test.
package main

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/cli/daemon"
	"github.com/shardd/shardd/internal/testkit/proctest/ledger"
	"github.com/shardd/shardd/internal/testkit/proctest/wallet"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/tests/chaos/books"
)

func main() {
	faults := new(inject.Faults)
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			if err := obey(faults, strings.Fields(lines.Text())); err != nil {
				log.Fatal(err)
			}
		}
		log.Fatal("standard input has ended")
	}()
	machines := []*machine.Machine{bank.Machine, books.Machine}
	if text := os.Getenv(ledger.Variable); text != "" {
		version, err := strconv.Atoi(text)
		if err != nil {
			log.Fatalf("%s: %v", ledger.Variable, err)
		}
		machines = append(machines, ledger.New(version).Machine)
	}
	if m := wallet.Builds()[os.Getenv(wallet.Variable)]; m != nil {
		machines = append(machines, m)
	}
	offset, err := time.ParseDuration(cmp.Or(os.Getenv("CLOCK_OFFSET"), "0"))
	if err != nil {
		log.Fatalf("CLOCK_OFFSET: %v", err)
	}
	root := daemon.Command("faultd", machines)
	root.SetContext(inject.WithFaults(inject.WithQuickBalancer(inject.WithClockOffset(context.Background(), offset)), faults))
	os.Exit(int(cli.Execute(root, os.Args[1:])))
}

func obey(faults *inject.Faults, words []string) error {
	switch {
	case len(words) == 1 && words[0] == "heal":
		faults.Clear()
	case len(words) == 2 && words[0] == "cut":
		faults.Set(words[1], inject.Link{Cut: true})
	case len(words) == 3 && words[0] == "delay":
		delay, err := time.ParseDuration(words[2])
		if err != nil {
			return err
		}
		faults.Set(words[1], inject.Link{Delay: delay})
	default:
		return fmt.Errorf("%q is none of: cut ADDRESS, delay ADDRESS DURATION, heal", words)
	}
	return nil
}
