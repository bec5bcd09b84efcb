//go:build unix

package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

const promptCommands = "kill NODE, start NODE, isolate NODE, delay [NODE] TIME, heal [NODE], timeout TIME and quit"

// prompt obeys the user until quit, the end of input, or a signal.
func (l *lab) prompt() error {
	fmt.Printf("\nDashboard: http://%s\nIn another terminal:\n\n  export SHARDCTL_ENDPOINTS=%s\n\nThe commands are %s.\n",
		loopback(l.ports.dashboard(0)), l.ports.endpoints(), promptCommands)
	lines := make(chan string)
	// Nobody waits for this, since a read of standard input cannot be interrupted.
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
		lines <- "quit"
	}()
	for {
		fmt.Print("lab> ")
		select {
		case <-l.ctx.Done():
			return nil
		case line := <-lines:
			if word := strings.ToLower(strings.TrimSpace(line)); word == "quit" || word == "exit" {
				return nil
			}
			if err := l.cluster.obey(l.ctx, line); err != nil {
				fmt.Fprintln(os.Stderr, err)
			}
		}
	}
}

// order is a line that was typed at the prompt. A blank one has no verb.
type order struct {
	verb  string
	nodes []string
	time  time.Duration
}

func parseOrder(line string) (order, error) {
	words := strings.Fields(strings.ReplaceAll(strings.ToLower(line), ",", " "))
	if len(words) == 0 {
		return order{}, nil
	}
	o := order{verb: words[0], nodes: words[1:]}
	if o.verb == "delay" || o.verb == "timeout" {
		o.time, _ = time.ParseDuration(words[len(words)-1])
		if o.time < 10*time.Millisecond || o.time > time.Minute {
			return order{}, fmt.Errorf("%s needs a time with its unit, from 10ms to 1m", o.verb)
		}
		o.nodes = o.nodes[:len(o.nodes)-1]
	}
	stranger := slices.IndexFunc(o.nodes, func(name string) bool { return !slices.Contains(nodes, name) })
	switch {
	case !slices.Contains([]string{"kill", "start", "isolate", "delay", "heal", "timeout"}, o.verb), o.verb == "timeout" && len(o.nodes) > 0:
		return order{}, errors.New("the commands are " + promptCommands)
	case stranger >= 0:
		return order{}, fmt.Errorf("there is no node %q; the nodes are %s", o.nodes[stranger], strings.Join(nodes, ", "))
	case len(o.nodes) > 0 || o.verb == "timeout":
	case o.verb == "delay" || o.verb == "heal":
		o.nodes = nodes
	default:
		return order{}, fmt.Errorf("%[1]s needs a node, as in '%[1]s n1'", o.verb)
	}
	return o, nil
}
