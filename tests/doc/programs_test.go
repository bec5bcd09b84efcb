//go:build unix

package doc

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"mvdan.cc/sh/v3/interp"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/cli/ctl"
	"github.com/shardd/shardd/internal/testkit/child"
	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

// programs are the main packages that the manual runs. Under one of their names the test binary is
// that program, which saves linking each.
var programs = map[string]func(){
	"./cmd/shardd":          func() { shardd.Main() },
	"./cmd/shardctl":        func() { os.Exit(int(cli.Execute(ctl.Command(), os.Args[1:]))) },
	"./examples/bank/bankd": func() { shardd.Main(bank.Machine) },
}

func TestMain(m *testing.M) {
	for dir, main := range programs {
		if path.Base(dir) == filepath.Base(os.Args[0]) {
			main()
		}
	}
	m.Run()
}

// dispatch runs a command of the manual. It stands in for grpcurl and, in the checkout, for the go command. It
// refuses a program that it does not know.
func (term *terminal) dispatch(run interp.ExecHandlerFunc) interp.ExecHandlerFunc {
	curl := func(ctx context.Context, args ...string) error {
		if _, err := exec.LookPath("curl"); err != nil {
			term.t.Skip("curl is not installed")
		}
		return run(ctx, append([]string{"curl", "--disable", "--silent", "--show-error", "--fail"}, args...))
	}
	return func(ctx context.Context, args []string) error {
		begins := func(words string) bool { return strings.HasPrefix(strings.Join(args, " "), words) }
		switch name := path.Base(args[0]); {
		case term.ownModule && name == "go":
			return term.runGo(ctx, args[1:])
		case begins("go test "):
			return nil // That is what is running.
		case begins("go build -o "):
			return build(filepath.Join(interp.HandlerCtx(ctx).Dir, args[3]), args[4:])
		case begins("go run "):
			dir := term.t.TempDir()
			if err := build(dir, args[2:3]); err != nil {
				return err
			}
			return term.serve(ctx, filepath.Join(dir, path.Base(args[2])), args[3:])
		case begins("go tool pprof "):
			return curl(ctx, "--output", os.DevNull, args[3])
		case begins("grpcurl -plaintext -d "):
			return callByGRPC(ctx, args[3], args[4], args[5])
		case name == "curl":
			return curl(ctx, args[1:]...)
		case name == "shardd", name == "bankd", name == "ticketd":
			return term.serve(ctx, args[0], args[1:])
		case name == "shardctl", name == "date":
			return run(ctx, args)
		default:
			return fmt.Errorf("the test does not run %s", args[0])
		}
	}
}

// build puts the programs that match any of the package patterns into dir.
func build(dir string, patterns []string) error {
	self, err := os.Executable()
	err = errors.Join(err, os.MkdirAll(dir, 0o700))
	for program := range programs {
		if slices.ContainsFunc(patterns, func(p string) bool {
			tree, all := strings.CutSuffix(p, "...")
			return p == program || all && strings.HasPrefix(program, tree)
		}) {
			err = errors.Join(err, os.Symlink(self, filepath.Join(dir, path.Base(program))))
		}
	}
	return err
}

// serve starts dev or serve, and returns when a reader would turn to the other terminal.
func (term *terminal) serve(ctx context.Context, program string, args []string) error {
	shell := interp.HandlerCtx(ctx)
	binary, err := interp.LookPathDir(shell.Dir, shell.Env, program)
	if err != nil {
		return err
	}
	log, err := os.CreateTemp(shell.Dir, "log")
	if err != nil {
		return err
	}
	defer log.Close()
	logged := func() string {
		text, _ := os.ReadFile(log.Name()) // With no log, the server just never seems ready.
		return string(text)
	}
	var ready func() bool
	listen := slices.Index(args, "--listen")
	if listen >= 0 {
		ready = func() bool {
			conn, err := net.Dial("tcp", args[listen+1])
			return err == nil && conn.Close() == nil
		}
	} else {
		args = append(args, "--port", strconv.Itoa(term.httpPort+1), "--http", cli.Loopback(term.httpPort))
		ready = func() bool { return strings.Contains(logged(), "SHARDCTL_ENDPOINTS") }
	}
	cmd := exec.CommandContext(term.t.Context(), binary, args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = shell.Dir, log, log
	cmd.Env = []string{"TMPDIR=" + shell.Dir, "SHARDD_HEARTBEAT_INTERVAL=100ms", "SHARDD_ELECTION_TIMEOUT=" + calmTimeout.String()}
	server, err := child.Start(cmd)
	if err != nil {
		return err
	}
	if listen >= 0 {
		term.servers[args[listen+1]] = server
	}
	running, exited := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() { exited(server.Wait()) }()
	term.t.Cleanup(func() {
		if <-running.Done(); term.t.Failed() {
			term.t.Logf("%s:\n%s", cmd, logged())
		}
	})
	waiting, cancel := context.WithTimeout(running, patience)
	defer cancel()
	return proctest.Await(waiting, program, func() error {
		if !ready() {
			return errors.New("it is not ready")
		}
		return nil
	})
}

// callByGRPC sends what grpcurl would, and prints the result's JSON.
func callByGRPC(ctx context.Context, body, address, method string) error {
	var request sharddpb.CallRequest
	var response sharddpb.CallResponse
	if err := protojson.Unmarshal([]byte(body), &request); err != nil {
		return err
	}
	conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.Invoke(ctx, "/"+method, &request, &response); err != nil {
		return err
	}
	_, err = fmt.Fprintln(interp.HandlerCtx(ctx).Stdout, response.GetJson())
	return err
}
