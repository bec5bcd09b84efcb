package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/web"
	"github.com/shardd/shardd/node"
)

// cluster is the nodes that dev runs. One goroutine at a time uses it.
type cluster struct {
	members []*member
	// failed carries a member whose node stopped by itself. It has room for all of them.
	failed   chan *member
	watchers sync.WaitGroup
	front    front
}

// member is one node of a cluster, through all its restarts.
type member struct {
	config node.Config
	// node, faults and log are nil while the member is down.
	node   *node.Node
	faults *inject.Faults
	log    *os.File
	// handler is that of its latest node.
	handler http.Handler
	// These describe the network around the member, so they outlast a restart.
	isolated bool
	delay    time.Duration
}

func memberName(i int) string { return "n" + strconv.Itoa(i+1) }

func newCluster(opts devOptions) *cluster {
	c := &cluster{failed: make(chan *member, opts.nodes)}
	join := make([]string, opts.nodes)
	for i := range join {
		join[i] = cli.Loopback(opts.port + i)
		c.members = append(c.members, &member{config: node.Config{
			Name:     memberName(i),
			Data:     filepath.Join(opts.data, memberName(i)),
			Listen:   join[i],
			Join:     join,
			Machines: opts.machines,
			Memory:   opts.memory,

			TakeCrashOutput: true,
		}})
	}
	return c
}

func (c *cluster) addresses() []string { return c.members[0].config.Join }

func (c *cluster) find(name string) (*member, error) {
	var names []string
	for _, m := range c.members {
		if strings.EqualFold(m.config.Name, name) {
			return m, nil
		}
		names = append(names, m.config.Name)
	}
	return nil, fmt.Errorf("there is no node %q; the nodes are %s", name, strings.Join(names, ", "))
}

func (c *cluster) startAll(ctx context.Context) error {
	// Every port is tried first, or the early nodes would join whatever holds a later one.
	for _, address := range c.addresses() {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err == nil {
			err = listener.Close()
		}
		if err != nil {
			return fmt.Errorf("%w; stop what is using the port, or choose the first of %s with --port", err, cli.Count(len(c.members), "free port"))
		}
	}
	for _, m := range c.members {
		if err := c.start(ctx, m); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) start(ctx context.Context, m *member) error {
	log, err := openLog(m.config.Data + ".log")
	if err != nil {
		return fmt.Errorf("cannot start %s: %w; give --data a directory that you can write to", m.config.Name, err)
	}
	m.config.Logger = newLogger(log, "text")
	m.faults = new(inject.Faults)
	c.rewire()
	ctx = web.WithShare(ctx, func(h http.Handler) { m.handler = h })
	n, err := node.Start(inject.WithFaults(ctx, m.faults), m.config)
	if err != nil {
		m.faults = nil
		return errors.Join(fmt.Errorf("cannot start %s: %w", m.config.Name, err), log.Close())
	}
	m.node, m.log = n, log
	c.front.choose(c.members)
	c.watchers.Go(func() {
		<-n.Done()
		if n.Err() != nil {
			select {
			case c.failed <- m:
			default:
			}
		}
	})
	return markAsDev(m.config.Data)
}

func openLog(path string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	return os.OpenFile(filepath.Clean(path), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

// kill stops m without handing leadership over.
func (m *member) kill() error {
	m.faults.Crash()
	err := errors.Join(m.node.Close(), m.log.Close())
	m.node, m.faults, m.log = nil, nil, nil
	return err
}

// retime restarts the members that are up with another election timeout. The rest get it when they start.
func (c *cluster) retime(ctx context.Context, timeout time.Duration) error {
	var errs []error
	for _, m := range c.members {
		m.config.ElectionTimeout = timeout
		if m.node != nil {
			errs = append(errs, m.kill(), c.start(ctx, m))
		}
	}
	return errors.Join(errs...)
}

// rewire makes every link agree with the faults of the members at its ends, and the front avoid them.
func (c *cluster) rewire() {
	c.front.choose(c.members)
	for _, from := range c.members {
		for _, to := range c.members {
			if from != to && from.faults != nil {
				link := inject.Link{Cut: from.isolated || to.isolated, Delay: max(from.delay, to.delay)}
				from.faults.Set(to.config.Listen, link)
			}
		}
	}
}

// describe returns a line for each member.
func (c *cluster) describe() string {
	var out strings.Builder
	for _, m := range c.members {
		state := "up"
		if m.node == nil {
			state = "down"
		}
		if m.isolated {
			state += ", isolated"
		}
		if m.delay > 0 {
			state += ", delayed by " + m.delay.String()
		}
		fmt.Fprintf(&out, "  %-3s %s  %s\n", m.config.Name, m.config.Listen, state)
	}
	return out.String()
}

// close stops all the nodes at once. There is nobody left to hand leadership to.
func (c *cluster) close() error {
	c.front.close()
	errs := make([]error, len(c.members))
	for i, m := range c.members {
		if m.node != nil {
			c.watchers.Go(func() { errs[i] = m.kill() })
		}
	}
	c.watchers.Wait()
	return errors.Join(errs...)
}
