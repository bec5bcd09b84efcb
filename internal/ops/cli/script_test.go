package cli_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/cli/ctl"
	"github.com/shardd/shardd/internal/testkit/child"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/machine"
)

const (
	// patience bounds each wait for a condition. Only a failing script uses it up.
	patience = time.Minute
	poll     = 20 * time.Millisecond
	// scriptPorts is how many consecutive ports each script gets.
	scriptPorts = 6
	// No stall of a busy machine lasts for calmTimeout, so under it no node passes for dead.
	calmTimeout = 10 * time.Second
	heartbeat   = 100 * time.Millisecond
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"shardd":   func() { shardd.Main() },
		"bankd":    func() { shardd.Main(bank.Machine) },
		"moodyd":   func() { moodyDaemon(context.Background(), "moodyd") },
		"chattyd":  func() { shardd.Main(chatty()) },
		"maild":    func() { shardd.Main(mail()) },
		"cartd":    func() { shardd.Main(cart()) },
		"laxd":     laxDaemon,
		"shardctl": func() { os.Exit(int(cli.Execute(ctl.Command(), os.Args[1:]))) },
	})
}

// moody returns a machine that breaks the rules: what it stores depends on its node's $MOOD.
func moody() *machine.Machine {
	m := machine.New("moody")
	mood := machine.NewValue[string](m, "mood")
	machine.NewCommand(m, "sulk", func(tx *machine.Tx, _ struct{}) (bool, error) {
		mood.Set(tx, "feeling "+os.Getenv("MOOD"))
		return true, nil
	})
	return m
}

// mail returns a machine whose command "send" has the key "bob" receive a text. He fails with that text until he is ready.
func mail() *machine.Machine {
	m := machine.New("mail")
	ready, last := machine.NewValue[bool](m, "ready"), machine.NewValue[string](m, "last")
	receive := machine.NewCommand(m, "receive", func(tx *machine.Tx, text string) (bool, error) {
		if !ready.Get(tx) {
			return false, errors.New(text)
		}
		last.Set(tx, text)
		return true, nil
	})
	machine.NewCommand(m, "send", func(tx *machine.Tx, text string) (bool, error) {
		receive.Send(tx, "", "bob", text)
		return true, nil
	})
	machine.NewCommand(m, "ready", func(tx *machine.Tx, _ struct{}) (bool, error) {
		ready.Set(tx, true)
		return true, nil
	})
	machine.NewQuery(m, "last", func(v *machine.View, _ struct{}) (string, error) { return last.Get(v), nil })
	return m
}

// TestScripts runs the transcripts in testdata. In each, $A1 to $A6 are free loopback addresses,
// $PORT is the first one's port, and shardctl and serve default to $A1. A shardctl in the foreground
// has all of patience for its time limit, and serve has calmTimeout for its election timeout.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		// A serve that wrongly starts would otherwise hold the test until go test gives up. This one
		// deadline is for all the scripts, most of which wait their turn.
		Deadline: time.Now().Add(9 * patience),
		Setup: func(env *testscript.Env) error {
			block, err := ports.Reserve(scriptPorts)
			if err != nil {
				return err
			}
			env.Defer(block.Release)
			for i := range scriptPorts {
				env.Setenv(fmt.Sprint("A", i+1), block.Address(i))
			}
			env.Setenv("PORT", strconv.Itoa(block.First))
			env.Setenv("SHARDCTL_ENDPOINTS", block.Address(0))
			env.Setenv("SHARDCTL_TIMEOUT", patience.String())
			env.Setenv("SHARDD_LISTEN", block.Address(0))
			env.Setenv("SHARDD_ELECTION_TIMEOUT", calmTimeout.String())
			env.Setenv("SHARDD_HEARTBEAT_INTERVAL", heartbeat.String())
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[processesKey{}] = map[string]*process{}
			return nil
		},
		Cmds: map[string]command{
			"exits": exits, "eventually": eventually, "settle": settle, "pick": pick, "json": jsonAt, "bytes": writeBytes,
			"spawn": spawn, "type": typeLine, "await": await, "signal": sendSignal, "reap": reap, "garbage": garbage,
		},
	})
}

type command = func(ts *testscript.TestScript, negated bool, args []string)

func waitFor(ts *testscript.TestScript, what string, done func() bool) {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(poll) {
		if time.Now().After(deadline) {
			ts.Fatalf("gave up waiting for %s", what)
		}
	}
}

func checkExit(ts *testscript.TestScript, err error, want string) {
	code := 0
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != want {
		ts.Fatalf("exit code %d, want %s", code, want)
	}
}

func pattern(text string) *regexp.Regexp { return regexp.MustCompile("(?m)" + text) }

// exits CODE PROGRAM ARG... runs a program that must end with that code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	checkExit(ts, ts.Exec(args[1], args[2:]...), args[0])
}

// eventually PATTERN PROGRAM ARG... runs a program until its output matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	waitFor(ts, args[0], func() bool {
		_ = ts.Exec(args[1], args[2:]...)
		return pattern(args[0]).MatchString(ts.ReadFile("stdout"))
	})
}

// settle turns the balancer off, and waits until no operation runs and every replica is in place.
func settle(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Check(ts.Exec("shardctl", "balancer", "off"))
	waitFor(ts, "the operations to end", func() bool {
		ts.Check(ts.Exec("shardctl", "ops", "-o", "json"))
		return !strings.Contains(ts.ReadFile("stdout"), `"state":"running"`)
	})
	ts.Check(ts.Exec("shardctl", "status", "--wait", "--full"))
}

// pick VARIABLE PATTERN sets a variable to the pattern's first group in the last output.
func pick(ts *testscript.TestScript, _ bool, args []string) {
	match := pattern(args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
	if match == nil {
		ts.Fatalf("no match for %q in the output", args[1])
	}
	ts.Setenv(args[0], match[1])
}

// json PATH PATTERN... requires the last output to be one JSON value, whose part at each dotted
// path matches the whole of its pattern.
func jsonAt(ts *testscript.TestScript, _ bool, args []string) {
	for ; len(args) > 0; args = args[2:] {
		value := json.RawMessage(ts.ReadFile("stdout"))
		for step := range strings.SplitSeq(args[0], ".") {
			if i, err := strconv.Atoi(step); err == nil {
				var array []json.RawMessage
				ts.Check(json.Unmarshal(value, &array))
				value = nil
				if i < len(array) {
					value = array[i]
				}
			} else {
				var object map[string]json.RawMessage
				ts.Check(json.Unmarshal(value, &object))
				value = object[step]
			}
		}
		if !pattern("^(" + args[1] + ")$").Match(value) {
			ts.Fatalf("%s is %s, want %s", args[0], value, args[1])
		}
	}
}

// bytes FILE TEXT [COUNT] writes TEXT, which may have Go escapes, COUNT times. A FILE that starts
// with = names a variable instead.
func writeBytes(ts *testscript.TestScript, _ bool, args []string) {
	text, err := strconv.Unquote(`"` + args[1] + `"`)
	ts.Check(err)
	if len(args) > 2 {
		count, err := strconv.Atoi(args[2])
		ts.Check(err)
		text = strings.Repeat(text, count)
	}
	if variable, ok := strings.CutPrefix(args[0], "="); ok {
		ts.Setenv(variable, text)
		return
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(text), 0o600))
}

// garbage ADDRESS sends a node what is not its protocol, and waits until it hangs up.
func garbage(ts *testscript.TestScript, _ bool, args []string) {
	conn, err := net.Dial("tcp", args[0])
	ts.Check(err)
	ts.Check(conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: localhost\r\n\r\n")
	ts.Check(err)
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		ts.Fatalf("the node kept the connection open")
	}
	ts.Check(conn.Close())
}

// process is a program that runs beside a script. Unlike one that "exec &" starts, it can be typed
// at, read while it runs, and sent SIGTERM.
type process struct {
	*child.Process
	stdin io.WriteCloser
}

type processesKey struct{}

func processes(ts *testscript.TestScript) map[string]*process {
	return ts.Value(processesKey{}).(map[string]*process)
}

// spawn NAME [VARIABLE=VALUE...] PROGRAM ARG... starts a process that writes NAME.out and NAME.err.
func spawn(ts *testscript.TestScript, _ bool, args []string) {
	name, args := args[0], args[1:]
	var env []string
	for _, variable := range []string{"TMPDIR", "GORACE", "GOCOVERDIR", "SHARDCTL_ENDPOINTS", "SHARDD_LISTEN", "SHARDD_JOIN", "SHARDD_ELECTION_TIMEOUT", "SHARDD_HEARTBEAT_INTERVAL"} {
		env = append(env, variable+"="+ts.Getenv(variable))
	}
	for ; strings.Contains(args[0], "="); args = args[1:] {
		env = append(env, args[0])
	}
	create := func(suffix string) *os.File {
		file, err := os.Create(ts.MkAbs(name + suffix))
		ts.Check(err)
		ts.Defer(func() { _ = file.Close() })
		return file
	}
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), env, create(".out"), create(".err")
	stdin, err := cmd.StdinPipe()
	ts.Check(err)
	started, err := child.Start(cmd)
	ts.Check(err)
	processes(ts)[name] = &process{started, stdin}
	ts.Defer(started.Kill)
}

// type NAME [LINE] types a line at a process, or with none closes its input.
func typeLine(ts *testscript.TestScript, _ bool, args []string) {
	stdin := processes(ts)[args[0]].stdin
	if len(args) == 1 {
		_ = stdin.Close() // It is closed already if the process has exited.
		return
	}
	_, err := fmt.Fprintln(stdin, args[1])
	ts.Check(err)
}

// await FILE PATTERN waits until the file matches.
func await(ts *testscript.TestScript, _ bool, args []string) {
	defer func() { ts.Logf("%s:\n%s", args[0], ts.ReadFile(args[0])) }()
	waitFor(ts, args[1], func() bool { return pattern(args[1]).MatchString(ts.ReadFile(args[0])) })
}

// signal NAME INT|TERM|KILL|STOP|CONT signals a process.
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	signals := map[string]os.Signal{"INT": os.Interrupt, "TERM": syscall.SIGTERM, "KILL": os.Kill, "STOP": syscall.SIGSTOP, "CONT": syscall.SIGCONT}
	ts.Check(processes(ts)[args[0]].Signal(signals[args[1]]))
}

// reap NAME CODE waits for a process, which must end with that code.
func reap(ts *testscript.TestScript, _ bool, args []string) {
	p := processes(ts)[args[0]]
	defer time.AfterFunc(patience, p.Kill).Stop()
	err := p.Wait()
	ts.Logf("%s", ts.ReadFile(args[0]+".err"))
	checkExit(ts, err, args[1])
}
