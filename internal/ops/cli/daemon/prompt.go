package daemon

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/shardd/shardd/internal/ops/cli"
)

const promptHelp = `  kill NODE...          stop a node as a crash would, with no handover
  start NODE...         start it again, on its data
  isolate NODE...       cut it off from the other nodes; clients still reach it
  delay [NODE...] TIME  hold its traffic with other nodes, each way: delay n2 200ms
  heal [NODE...]        end isolation and delay
  timeout TIME          restart the nodes with that election timeout: timeout 3s
  status                list the nodes and their faults
  help                  print this
  quit                  stop the cluster`

// The bounds of an election timeout that is typed. Outside them a cluster only seems broken.
const (
	minTimeout = 10 * time.Millisecond
	maxTimeout = time.Minute
)

// prompt obeys the lines typed at dev. An answer is printed once its fault is in force.
type prompt struct {
	cmd     *cobra.Command
	cluster *cluster
}

// run returns on quit or when ctx ends. The end of input does not end it, so that dev can run in
// the background or in a container.
func (p prompt) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lines := readLines(ctx, p.cmd.InOrStdin())
	interactive := term.IsTerminal(int(os.Stdin.Fd()))
	for {
		if interactive {
			p.cmd.PrintErr("dev> ")
		}
		var err error
		select {
		case <-ctx.Done():
			if interactive {
				p.cmd.PrintErrln()
			}
			return
		case m := <-p.cluster.failed:
			if m.node != nil && m.node.Err() != nil {
				err = fmt.Errorf("%s stopped: %w", m.config.Name, m.node.Err())
				_ = m.kill() // It can only repeat the cause.
				p.cluster.rewire()
			}
		case line, open := <-lines:
			if !open {
				if interactive {
					p.cmd.PrintErrln("\nThe prompt has no more input. The cluster runs until Ctrl-C or SIGTERM.")
				}
				lines, interactive = nil, false
			}
			words := strings.FieldsFunc(strings.ToLower(line), func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
			if len(words) == 0 {
				continue
			}
			if words[0] == "quit" || words[0] == "exit" {
				return
			}
			err = p.obey(words[0], words[1:])
		}
		if err != nil {
			p.cmd.PrintErrln(cli.Escape(err.Error()))
		}
	}
}

// readLines yields r's lines until it or ctx ends. Nobody waits for its goroutine: a read of
// standard input cannot be interrupted, and the process exits when the prompt does.
func readLines(ctx context.Context, r io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(r); scanner.Scan(); {
			select {
			case lines <- scanner.Text():
			case <-ctx.Done():
				return
			}
		}
	}()
	return lines
}

func (p prompt) obey(verb string, args []string) error {
	switch verb {
	case "kill":
		return p.each(verb, args, p.kill)
	case "start":
		return p.each(verb, args, p.start)
	case "isolate":
		return p.each(verb, args, func(m *member) (string, error) {
			m.isolated = true
			return "is cut off from the other nodes; 'heal' ends that", nil
		})
	case "delay":
		var delay cli.Duration
		if len(args) == 0 || delay.Set(args[len(args)-1]) != nil {
			return errors.New("delay needs a time above zero with its unit, as in 'delay n1 200ms'; 'heal' ends a delay")
		}
		return p.each(verb, p.orAll(args[:len(args)-1]), func(m *member) (string, error) {
			m.delay = delay.Duration
			return "is delayed by " + delay.String() + " each way; 'heal' ends that", nil
		})
	case "heal":
		return p.each(verb, p.orAll(args), func(m *member) (string, error) {
			m.isolated, m.delay = false, 0
			if m.node == nil {
				return "is healed, but still down; 'start " + m.config.Name + "' brings it back", nil
			}
			return "is healed", nil
		})
	case "timeout":
		var timeout cli.Duration
		if len(args) != 1 || timeout.Set(args[0]) != nil || timeout.Duration < minTimeout || timeout.Duration > maxTimeout {
			return fmt.Errorf("timeout needs one time with its unit, from %v to %v, as in 'timeout 3s'", minTimeout, maxTimeout)
		}
		if err := p.cluster.retime(p.cmd.Context(), timeout.Duration); err != nil {
			return err
		}
		return p.say("the election timeout is " + timeout.String() + "\n")
	case "status":
		return p.say(p.cluster.describe())
	case "help", "?":
		return p.say(promptHelp + "\n")
	}
	return fmt.Errorf("unknown command %q; 'help' lists them, and shardctl runs in another terminal", verb)
}

func (p prompt) say(text string) error {
	_, err := io.WriteString(p.cmd.OutOrStdout(), text)
	return err
}

func (p prompt) orAll(names []string) []string {
	if len(names) == 0 {
		for _, m := range p.cluster.members {
			names = append(names, m.config.Name)
		}
	}
	return names
}

// each does act to the named members, or to none if a name is wrong, and prints what it returns.
func (p prompt) each(verb string, names []string, act func(*member) (string, error)) error {
	if len(names) == 0 {
		return fmt.Errorf("%[1]s needs a node, as in '%[1]s n1'", verb)
	}
	members := make([]*member, len(names))
	for i, name := range names {
		var err error
		members[i], err = p.cluster.find(name)
		if err != nil {
			return err
		}
	}
	for _, m := range members {
		outcome, err := act(m)
		if err != nil {
			return err
		}
		p.cluster.rewire()
		if err := p.say(m.config.Name + " " + outcome + "\n"); err != nil {
			return err
		}
	}
	return nil
}

func (p prompt) kill(m *member) (string, error) {
	if m.node == nil {
		return "is down already", nil
	}
	return "is killed; 'start " + m.config.Name + "' brings it back", m.kill()
}

func (p prompt) start(m *member) (string, error) {
	if m.node != nil {
		return "is up already", nil
	}
	return "is started", p.cluster.start(p.cmd.Context(), m)
}
