//go:build unix

package cli_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/child"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// loneNode is a cluster of one process, for tests that need more control over it than a script has.
type loneNode struct {
	cmd *exec.Cmd
	// Process is set by start.
	*child.Process
	address, http string
	client        *client.Client
}

func patientContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// planNode prepares a node. program is the words that come before "serve".
func planNode(t *testing.T, program ...string) *loneNode {
	block, err := ports.Reserve(2)
	check(t, err)
	t.Cleanup(block.Release)
	n := &loneNode{address: block.Address(0), http: block.Address(1)}
	args := append(program[1:], "serve", "--name", "n1", "--data", t.TempDir(), "--listen", n.address, "--http", n.http)
	n.cmd = exec.CommandContext(patientContext(t), program[0], args...)
	return n
}

// start runs the node until the test ends.
func (n *loneNode) start(t *testing.T) {
	t.Helper()
	var err error
	n.Process, err = child.Start(n.cmd)
	check(t, err)
	t.Cleanup(n.Kill)
}

// found starts the node, and gives it a space named after each of the machines.
func (n *loneNode) found(t *testing.T, machines ...string) *loneNode {
	t.Helper()
	n.start(t)
	ctx := patientContext(t)
	var err error
	n.client, err = client.Dial(ctx, client.Config{Endpoints: []string{n.address}})
	check(t, err)
	t.Cleanup(func() { _ = n.client.Close() })
	admin := n.client.Admin()
	_, err = admin.Init(ctx, client.InitOptions{})
	check(t, err)
	for _, name := range machines {
		op, err := admin.CreateSpace(ctx, &sharddpb.CreateSpaceRequest{Name: name, Machine: name})
		check(t, err)
		_, err = admin.Wait(ctx, op.GetId(), nil)
		check(t, err)
	}
	return n
}

// shardctl prepares a command for the node's cluster.
func (n *loneNode) shardctl(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(patientContext(t), "shardctl", args...)
	cmd.Env = append(os.Environ(), "SHARDCTL_ENDPOINTS="+n.address, "SHARDCTL_TIMEOUT="+patience.String())
	return cmd
}

func pipe(t *testing.T) (reader, writer *os.File) {
	reader, writer, err := os.Pipe()
	check(t, err)
	t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	return reader, writer
}

func fullPipe(t *testing.T) *os.File {
	_, writer := pipe(t)
	raw, err := writer.SyscallConn()
	check(t, err)
	check(t, raw.Control(func(fd uintptr) {
		// The pipe does not block until it is given to a process.
		for err == nil {
			_, err = syscall.Write(int(fd), []byte{'\n'})
		}
	}))
	if !errors.Is(err, syscall.EAGAIN) {
		t.Fatal(err)
	}
	return writer
}

func closedPipe(t *testing.T) *os.File {
	reader, writer := pipe(t)
	check(t, reader.Close())
	return writer
}

func fullDisk(t *testing.T) *os.File {
	file, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { _ = file.Close() })
	return file
}

// chatty returns a machine whose handler writes in each of the usual ways.
func chatty() *machine.Machine {
	m := machine.New("chatty")
	machine.NewCommand(m, "talk", func(*machine.Tx, struct{}) (bool, error) {
		fmt.Println(strings.Repeat("talk ", 1<<16))
		fmt.Fprintln(os.Stderr, "talk")
		log.Print("talk")
		return true, nil
	})
	return m
}

func TestNodeServesAndStopsWhateverBecomesOfItsOutput(t *testing.T) {
	outputs := map[string]func(*testing.T) *os.File{"full pipe": fullPipe, "closed pipe": closedPipe, "full disk": fullDisk}
	for name, output := range outputs {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := planNode(t, "chattyd")
			n.cmd.Stdout, n.cmd.Stderr = output(t), output(t)
			n.found(t, "chatty")
			for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGPIPE, syscall.SIGTTOU, syscall.SIGTTIN} {
				check(t, n.Signal(signal))
				_, err := n.client.Space("chatty").CallJSON(patientContext(t), "key", "talk", nil)
				check(t, err)
			}
			check(t, n.Signal(syscall.SIGTERM))
			check(t, n.Wait())
		})
	}
}

func TestNodeThatFailsExitsThoughItCannotSayWhy(t *testing.T) {
	t.Parallel()
	n := planNode(t, "shardd")
	n.cmd.Args = append(n.cmd.Args, "--data", os.DevNull)
	n.cmd.Stderr = fullPipe(t)
	began := time.Now()
	n.start(t)
	if err := n.Wait(); n.State().ExitCode() != 1 {
		t.Errorf("after %v it ended with %v", time.Since(began), err)
	}
}
