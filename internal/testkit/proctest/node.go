package proctest

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// maxHeartbeatInterval keeps a cluster with a long election timeout quick in all else.
const maxHeartbeatInterval = 100 * time.Millisecond

// State is what was last done to a node's process.
type State uint8

// A node is Down until it is started.
const (
	Down State = iota
	Running
	Paused
)

// Node is a name, a port and a data directory, which outlast its processes. Its methods are for one
// goroutine at a time.
type Node struct {
	Name, Address string
	// Binary is the build that the node's next process runs.
	Binary string
	// ClockOffset is how far ahead that process has its clock. The daemon must be Faultd.
	ClockOffset time.Duration
	// Args are added to that process's command line.
	Args []string

	cluster     *Cluster
	releasePort func()
	state       State
	process     *process
}

// State returns what was last done to the node.
func (n *Node) State() State { return n.state }

// DataDir returns the node's data directory.
func (n *Node) DataDir() string { return filepath.Join(n.cluster.options.Dir, n.Name) }

func (n *Node) logPath() string { return n.DataDir() + ".log" }

// spawn starts the node's process if it is down.
func (n *Node) spawn() (err error) {
	if n.state != Down {
		return nil
	}
	c := n.cluster
	args, env := c.serveArgs(n.Name, n.DataDir(), n.Address), []string{"CLOCK_OFFSET=" + n.ClockOffset.String()}
	n.process, err = spawn(n.Binary, append(args, n.Args...), env, n.logPath(), func(state *os.ProcessState) {
		if c.options.Supervised {
			return
		}
		c.fail(fmt.Errorf("node %s ended with %v, which it was not told to. Its log ends:\n%s", n.Name, state, n.LogTail()))
	})
	if err == nil {
		n.state = Running
	}
	return err
}

// serveArgs is the command line of a process that is to join the cluster.
func (c *Cluster) serveArgs(name, dataDir, address string) []string {
	args := []string{"serve", "--name", name, "--data", dataDir, "--listen", address, "--join", c.Endpoints()}
	if timeout := c.options.ElectionTimeout; timeout != 0 {
		heartbeat := min(timeout/10, maxHeartbeatInterval)
		args = append(args, "--election-timeout", timeout.String(), "--heartbeat-interval", heartbeat.String())
	}
	return args
}

// Start starts the node if it is down, and returns once it listens.
func (n *Node) Start(ctx context.Context) error {
	if err := n.spawn(); err != nil {
		return fmt.Errorf("cannot start node %s: %w", n.Name, err)
	}
	return n.awaitPort(ctx)
}

// Wipe kills the node and deletes its data, as if its disk had been replaced.
func (n *Node) Wipe() error {
	n.Kill()
	return os.RemoveAll(n.DataDir())
}

// awaitPort returns once the node listens, by when it also handles SIGTERM.
func (n *Node) awaitPort(ctx context.Context) error {
	return Await(ctx, n.Name+" to listen", func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", n.Address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// Kill sends SIGKILL, and returns once the process is gone.
func (n *Node) Kill() { kill(n) }

// kill signals all the nodes before it waits for any, so that they die together.
func kill(nodes ...*Node) {
	for _, n := range nodes {
		if n.state != Down {
			n.process.end(syscall.SIGKILL)
		}
	}
	for _, n := range nodes {
		if n.state != Down {
			<-n.process.exited
			n.state = Down
		}
	}
}

// Terminate sends SIGTERM to a running node, and fails unless it exits with status 0 before ctx ends.
func (n *Node) Terminate(ctx context.Context) error {
	n.process.end(syscall.SIGTERM)
	select {
	case <-n.process.exited:
		n.state = Down
		if !n.process.endedAsTold() {
			return n.cluster.Err()
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("node %s has not exited after SIGTERM: %w", n.Name, context.Cause(ctx))
	}
}

// Pause sends SIGSTOP to a running node. Its connections stay open, and nothing answers on them.
func (n *Node) Pause() {
	n.process.signal(syscall.SIGSTOP)
	n.state = Paused
}

// Cut silences the connections that a running node dials to another, until Cluster.Restore or its own
// restart. Those that the other dials still work. The daemon must be Faultd.
func (n *Node) Cut(to *Node) { n.command("cut", to.Address) }

// Delay is like Cut, but only holds back what the node sends.
func (n *Node) Delay(to *Node, by time.Duration) { n.command("delay", to.Address, by.String()) }

func (n *Node) command(words ...string) {
	// This can fail only if the process has exited, which spawn reports.
	_, _ = fmt.Fprintln(n.process.stdin, strings.Join(words, " "))
}

// PeakMemory returns the most bytes that the node's present process has had resident. It is
// errors.ErrUnsupported except on Linux.
func (n *Node) PeakMemory() (int64, error) { return peakMemory(n.process.PID()) }

// LogTail returns the end of what the node's processes have printed.
func (n *Node) LogTail() string { return logTail(n.logPath()) }

func logTail(path string) string {
	const tailBytes = 8 << 10
	log, err := os.ReadFile(path)
	if err != nil {
		return err.Error()
	}
	return string(log[max(0, len(log)-tailBytes):])
}
