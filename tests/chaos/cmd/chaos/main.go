// Command chaos runs real shardd processes under load and faults, and checks what their clients saw.
// Run it from inside the module, as `make chaos` does.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/shardd/shardd/tests/chaos"
)

// minRate lets a round's callers show progress well within its limit.
const minRate = 50

func main() {
	options := chaos.Options{Progress: os.Stdout}
	flag.DurationVar(&options.Duration, "duration", time.Minute, "how long faults go on; recovery and checks add to it")
	flag.Uint64Var(&options.Seed, "seed", 0, "draws the faults and the load (default: a random one)")
	flag.IntVar(&options.Rate, "rate", 0, "the most calls a second, so as to share the machine (default: no limit)")
	flag.BoolVar(&options.Mixed, "mixed", false, "start on the last release, which is built from the repository's history")
	flag.BoolVar(&options.Bank, "bank", false, "play a bank, with transactions, messages and backups, in place of the deposits")
	flag.Func("slip", fmt.Sprint("make only this one of ", chaos.SlipNames()), func(name string) error {
		if !slices.Contains(chaos.SlipNames(), name) {
			return errors.New("there is no such slip")
		}
		options.Slip = name
		return nil
	})
	flag.Parse()
	if flag.NArg() > 0 || options.Duration <= 0 || options.Rate != 0 && options.Rate < minRate {
		fmt.Fprintf(os.Stderr, "chaos: give only flags, with a duration above zero and a rate of 0 or at least %d\n", minRate)
		os.Exit(2)
	}
	if options.Bank && options.Mixed {
		fmt.Fprintln(os.Stderr, "chaos: the last release has no transactions, so -bank cannot go with -mixed")
		os.Exit(2)
	}
	if options.Seed == 0 {
		options.Seed = 1 + rand.Uint64N(1e9)
	}
	if err := run(options); err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

func run(options chaos.Options) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	options.Dir, err = os.MkdirTemp("", "shardd-chaos-")
	if err != nil {
		return err
	}
	fmt.Printf("seed %d, for %v, in %s\n", options.Seed, options.Duration, options.Dir)
	tally, err := chaos.Run(ctx, options)
	switch {
	case ctx.Err() != nil:
		return errors.Join(fmt.Errorf("interrupted after %d rounds", tally.Rounds), os.RemoveAll(options.Dir))
	case err != nil:
		return fmt.Errorf("%w\nThe journal of faults, and the nodes' logs and data, are in %s\nFor the same faults again: %s",
			err, options.Dir, options.Command())
	}
	for _, counts := range []map[string]int{tally.Faults, tally.Operations, tally.Automatic, tally.Business} {
		for _, name := range slices.Sorted(maps.Keys(counts)) {
			fmt.Printf("%6d  %s\n", counts[name], name)
		}
	}
	fmt.Printf("seed %d passed: %v\n", options.Seed, tally)
	return os.RemoveAll(options.Dir)
}
