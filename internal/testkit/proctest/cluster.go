package proctest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/testkit/ports"
	sharddpb "github.com/shardd/shardd/proto"
)

// Options describe a cluster.
type Options struct {
	// Binary is a built Program with shardd's command line. Each node starts out with it.
	Binary string
	// Dir exists, and takes each node's data directory and log.
	Dir   string
	Nodes int
	// ElectionTimeout is the daemon's default if zero.
	ElectionTimeout time.Duration
	// Supervised makes it no failure that a node exits by itself. Supervise restarts such nodes.
	Supervised bool
}

// Cluster is an initialised cluster of processes.
type Cluster struct {
	// Nodes are named n1, n2 and so on.
	Nodes  []*Node
	Client *client.Client

	options Options
	strays  []*Stray
	// healthy ends when a node exits without being told to.
	healthy context.Context
	fail    context.CancelCauseFunc
}

// Start starts the nodes and founds their cluster. ctx does not limit the cluster's life.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	c := &Cluster{options: options}
	c.healthy, c.fail = context.WithCancelCause(context.Background())
	ctx, cancel := c.Watch(ctx)
	defer cancel()
	if err := c.found(ctx); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Cluster) found(ctx context.Context) (err error) {
	for range c.options.Nodes {
		if _, err := c.Add(); err != nil {
			return err
		}
	}
	if err := c.Restore(ctx); err != nil {
		return err
	}
	c.Client, err = c.Dial(ctx)
	if err != nil {
		return err
	}
	_, err = c.Client.Admin().Init(ctx, client.InitOptions{Nodes: len(c.Nodes)})
	return err
}

// Add makes another node, which is down. It joins the cluster when it is started.
func (c *Cluster) Add() (*Node, error) {
	port, err := ports.Reserve(1)
	if err != nil {
		return nil, err
	}
	n := &Node{Name: fmt.Sprint("n", len(c.Nodes)+1), Address: port.Address(0), cluster: c, releasePort: port.Release}
	n.Binary = c.options.Binary
	c.Nodes = append(c.Nodes, n)
	return n, nil
}

// Close kills the nodes, and returns Err. It leaves their files.
func (c *Cluster) Close() error {
	if c.Client != nil {
		_ = c.Client.Close() // It never fails.
	}
	c.KillAll()
	c.KillStrays()
	for _, n := range c.Nodes {
		n.releasePort()
	}
	return c.Err()
}

// Err describes the first node that ended other than as it was told to, or is nil.
func (c *Cluster) Err() error { return context.Cause(c.healthy) }

// SetElectionTimeout changes the timeout of the processes that are started from now on.
func (c *Cluster) SetElectionTimeout(timeout time.Duration) { c.options.ElectionTimeout = timeout }

// Watch returns a context that also ends as soon as Err has something to say.
func (c *Cluster) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	stop := context.AfterFunc(c.healthy, func() { cancel(errors.New("a node has exited")) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}

// Dial returns another client, which the caller closes.
func (c *Cluster) Dial(ctx context.Context) (*client.Client, error) {
	return client.Dial(ctx, client.Config{Endpoints: c.addresses()})
}

// Endpoints returns the nodes' addresses as --endpoints and --join take them.
func (c *Cluster) Endpoints() string { return strings.Join(c.addresses(), ",") }

func (c *Cluster) addresses() []string {
	addresses := make([]string, len(c.Nodes))
	for i, n := range c.Nodes {
		addresses[i] = n.Address
	}
	return addresses
}

// Node returns the node of that name, or nil.
func (c *Cluster) Node(name string) *Node {
	if i := slices.IndexFunc(c.Nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return c.Nodes[i]
	}
	return nil
}

// KillAll kills every node at once.
func (c *Cluster) KillAll() { kill(c.Nodes...) }

// Restore ends every fault: it starts the nodes that are down, resumes those that are paused, and
// heals all links. It returns once every node listens.
func (c *Cluster) Restore(ctx context.Context) error {
	for _, n := range c.Nodes {
		if err := n.spawn(); err != nil {
			return fmt.Errorf("cannot start node %s: %w", n.Name, err)
		}
		n.process.signal(syscall.SIGCONT)
		n.state = Running
		n.command("heal")
	}
	for _, n := range c.Nodes {
		if err := n.awaitPort(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Finish returns a function that takes what one of Admin's changes returned, and waits for that
// operation to end: c.Finish(ctx)(admin.Split(ctx, request)).
func (c *Cluster) Finish(ctx context.Context) func(*sharddpb.Operation, error) error {
	return func(op *sharddpb.Operation, err error) error {
		if err == nil {
			_, err = c.Client.Admin().Wait(ctx, op.GetId(), nil)
		}
		return err
	}
}

// OperationsAfter returns, in order, the operations after the given one that the controller still
// remembers. It asks for each by its ID, since a listing has only the latest few. All must have ended.
func (c *Cluster) OperationsAfter(ctx context.Context, after uint64) ([]*sharddpb.Operation, error) {
	admin := c.Client.Admin()
	listed, err := admin.Operations(ctx)
	if err != nil {
		return nil, err
	}
	latest := after
	for _, op := range listed {
		latest = max(latest, op.GetId())
	}
	var operations []*sharddpb.Operation
	for id := after + 1; id <= latest; id++ {
		// One that failed comes with an error, and so does one that is forgotten.
		op, err := admin.Wait(ctx, id, nil)
		if op != nil {
			operations = append(operations, op)
		} else if refused := refusal.From(err); refused == nil || refused.GetCode() != refusal.NotFound {
			return nil, err
		}
	}
	return operations, nil
}

// Settle waits until no operation is running, every node that is not Down is live, and every shard has
// a leader and all its replicas, caught up.
func (c *Cluster) Settle(ctx context.Context) error {
	admin := c.Client.Admin()
	up := slices.DeleteFunc(slices.Clone(c.Nodes), func(n *Node) bool { return n.state == Down })
	return Await(ctx, "the cluster to settle", func() error {
		status, err := admin.Status(ctx)
		if err != nil {
			return err
		}
		if !status.GetFull() || int(status.GetLiveNodes()) != len(up) {
			return fmt.Errorf("%d nodes are live: %s", status.GetLiveNodes(), strings.Join(status.GetProblems(), "; "))
		}
		operations, err := admin.Operations(ctx)
		for _, op := range operations {
			if op.GetState() == sharddpb.Operation_STATE_RUNNING {
				return fmt.Errorf("operation %d (%s) is still %s", op.GetId(), op.GetPlan(), op.GetStep())
			}
		}
		return err
	})
}
