//go:build unix

package doc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/testkit/child"
	"github.com/shardd/shardd/internal/testkit/ports"
)

const (
	// patience bounds one block of commands. Only a failing one uses it up.
	patience = 2 * time.Minute
	// buildPatience takes its place in the reader's own module, where a block may have to compile all of shardd.
	buildPatience = 8 * time.Minute
	// calmTimeout is the election timeout of serve, so that a stall does not make a node pass for dead.
	// It is no longer, since a controller that has just been elected waits two before it drains a node.
	calmTimeout = 3 * time.Second
	// A terminal has a port for HTTP, and then one for each node.
	terminalPorts = 5
)

// terminal is a shell in an empty directory. The manual's addresses lead to ports of its own, and a
// server that is typed at it runs on in the background until the test ends.
type terminal struct {
	t        *testing.T
	shell    *interp.Runner
	output   strings.Builder
	httpPort int
	// followed is those of scripts that have been asked for.
	scripts, followed []block
	// servers has those that were started with --listen, by that address.
	servers map[string]*child.Process
	// ownModule is set once the reader works in a module of their own, where the go command is the real one.
	ownModule bool
}

func newTerminal(t *testing.T, scripts []block) *terminal {
	t.Helper()
	reserved, err := ports.Reserve(terminalPorts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(reserved.Release)
	term, dir := &terminal{t: t, httpPort: reserved.First, scripts: scripts, servers: map[string]*child.Process{}}, t.TempDir()
	env := expand.ListEnviron("PATH="+os.Getenv("PATH"), "TMPDIR="+dir, "GORACE=atexit_sleep_ms=0",
		"SHARDCTL_ENDPOINTS="+term.node(1), "SHARDCTL_TIMEOUT="+patience.String())
	term.shell, err = interp.New(interp.Dir(dir), interp.Env(env), interp.Params("-e"),
		interp.StdIO(nil, &term.output, t.Output()), interp.ExecHandlers(term.dispatch))
	if err != nil {
		t.Fatal(err)
	}
	return term
}

// node returns the address of the node with that number, from 1.
func (term *terminal) node(number int) string { return cli.Loopback(term.httpPort + number) }

// interrupt presses Ctrl-C in the terminal of the node with that number, and requires a clean exit.
func (term *terminal) interrupt(number int) {
	term.t.Helper()
	server := term.servers[term.node(number)]
	if err := errors.Join(server.Signal(os.Interrupt), server.Wait()); err != nil {
		term.t.Fatal(err)
	}
}

// install stands for having followed the README's first steps.
func (term *terminal) install() {
	term.t.Helper()
	term.run(`go build -o bin/ ./cmd/... ./examples/... && PATH="$PWD/bin:$PATH"`, "")
}

// script returns the commands of one of a section's blocks, counting from 0.
func (term *terminal) script(section string, index int) string {
	term.t.Helper()
	for _, b := range term.scripts {
		if b.section != section {
			continue
		}
		if index--; index < 0 {
			term.followed = append(term.followed, b)
			return b.script()
		}
	}
	term.t.Fatalf("%s has too few blocks of commands", section)
	return ""
}

// follow runs one of a section's blocks.
func (term *terminal) follow(section string, index int, want string) {
	term.t.Helper()
	term.run(term.script(section, index), want)
}

// run requires every command to succeed, and all their standard output to match a pattern.
func (term *terminal) run(script, want string) {
	term.t.Helper()
	parsed, err := syntax.NewParser().Parse(strings.NewReader(term.localise(script)), "")
	if err != nil {
		term.t.Fatal(err)
	}
	limit := patience
	if term.ownModule {
		limit = buildPatience
	}
	ctx, cancel := context.WithTimeout(term.t.Context(), limit)
	defer cancel()
	term.output.Reset()
	// One at a time, since -e lets a failure before && pass.
	for _, statement := range parsed.Stmts {
		if err := term.shell.Run(ctx, statement); err != nil {
			term.t.Fatalf("line %d: %v\n%s\n%s", statement.Pos().Line(), err, script, &term.output)
		}
	}
	if !regexp.MustCompile(want).MatchString(term.output.String()) {
		term.t.Fatalf("the output does not match %q\n%s\n%s", want, script, &term.output)
	}
}

var address = regexp.MustCompile(`\d+(\.\d+){3}(:\d+)?|[a-z][\w.-]*:\d+|://[a-z][\w.-]*`)

// localise moves a script's addresses to the terminal's ports, and its backups to its directory. Any
// other address fails the test, so that no command leaves this host or meets a developer's cluster.
func (term *terminal) localise(script string) string {
	term.t.Helper()
	local := map[string]string{
		"10.0.0.1:7400": cli.Loopback(term.httpPort), "127.0.0.1:7400": cli.Loopback(term.httpPort),
	}
	for host := 1; host < terminalPorts; host++ {
		local[fmt.Sprintf("10.0.0.%d", host)] = "127.0.0.1"
		local[fmt.Sprintf("10.0.0.%d:7401", host)] = term.node(host)
		local[fmt.Sprintf("127.0.0.1:740%d", host)] = term.node(host)
	}
	script = strings.ReplaceAll(script, "=/backups", "=backups")
	return address.ReplaceAllStringFunc(script, func(shown string) string {
		if local[shown] == "" {
			term.t.Fatalf("no port of this test stands for %s in:\n%s", shown, script)
		}
		return local[shown]
	})
}
