package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"net"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/bar/slotdir"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/internal/ops/logs"
	"github.com/shardd/shardd/internal/ops/metrics"
	"github.com/shardd/shardd/internal/ops/traces"
	"github.com/shardd/shardd/internal/ops/web"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/route/pager"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/rpc/peer"
	"github.com/shardd/shardd/shardctl/layout"
)

// selfDialTimeout bounds the embedded client's first contact with its own node.
const selfDialTimeout = 10 * time.Second

// Node is a running node. Its methods are safe for concurrent use.
type Node struct {
	config   Config
	self     peer.Self
	machines definition.Machines
	disk     *disk.Disk
	server   *rpc.Server
	survivor *survivor
	joiner   *joiner
	work     *metrics.Work
	log      *logs.Queue
	// traces is nil unless OpenTelemetry's variables ask for them.
	traces *traces.Exporter
	// These are nil unless Config.HTTP is set.
	httpPort net.Listener
	http     *web.Server

	// client and its pager are set, or Start has failed, once dialled is closed.
	client  *client.Client
	pager   pager.Func
	dialled chan struct{}

	// running ends when the node begins to stop.
	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
	done    chan struct{}

	// bindMu is held while the node becomes a member. engine is nil until then.
	bindMu sync.Mutex
	engine *engine

	errMu sync.Mutex
	err   error
}

// Start opens the data directory and returns once the node is listening. A new node then waits to
// find a cluster through its Join list, or for Init. ctx bounds only the start: the node runs until
// Close.
func Start(ctx context.Context, config Config) (*Node, error) {
	config, log := config.detachLog()
	n, bound, err := open(ctx, config)
	if err != nil {
		log.Close()
		return nil, err
	}
	n.log = log
	if err := n.start(ctx, bound); err != nil {
		n.fail(err)
	}
	n.startHTTP(ctx)
	close(n.dialled)
	go n.supervise()
	if err := n.Err(); err != nil {
		<-n.done
		return nil, err
	}
	return n, nil
}

// open takes the port first, so that a start that cannot have it leaves no directory behind.
func open(ctx context.Context, config Config) (*Node, *net.TCPAddr, error) {
	config, err := config.checked()
	if err != nil {
		return nil, nil, refusal.BadConfig{Cause: err}
	}
	machines, err := config.machines()
	if err != nil {
		return nil, nil, err
	}
	certificates, err := config.certificates()
	if err != nil {
		return nil, nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, nil, fmt.Errorf("the port of %s is in use: stop what holds it, or choose another with --listen: %w", config.Listen, syscall.EADDRINUSE)
	} else if err != nil {
		return nil, nil, fmt.Errorf("cannot listen on %s: %w", config.Listen, err)
	}
	var httpPort net.Listener
	if config.HTTP != "" {
		httpPort, err = web.Listen(ctx, config.HTTP)
		if err != nil {
			return nil, nil, errors.Join(err, listener.Close())
		}
	}
	bound, _ := listener.Addr().(*net.TCPAddr)
	host, _, _ := net.SplitHostPort(config.Listen)

	logger := config.Logger.With("node", config.Name)
	shares := memory.Divide(config.Memory)
	store, err := disk.Open(disk.Options{
		Dir: config.Data, LogDir: config.LogDir, Name: config.Name, NewID: 1 + rand.N(base.MaxNodeID), Logger: logger, ReserveBytes: resumeFreeBytes,
		AcceptOlderCopy: config.AcceptOlderCopy, Memory: shares,
	})
	if err != nil {
		if httpPort != nil {
			err = errors.Join(err, httpPort.Close())
		}
		return nil, nil, errors.Join(err, listener.Close())
	}
	n := &Node{config: config, machines: machines, disk: store, httpPort: httpPort, dialled: make(chan struct{}), done: make(chan struct{})}
	n.self = peer.Self{
		Node: &sharddpb.Node{
			Id:       uint64(store.Identity().Node),
			Name:     config.Name,
			Address:  cmp.Or(config.Advertise, net.JoinHostPort(host, strconv.Itoa(bound.Port))),
			Zone:     config.Zone,
			Machines: slices.Sorted(maps.Keys(machines)),
			Versions: machines.Versions(),
			Fsms:     machines.FSMs(),
			Build:    uint64(slotdir.ThisBuild()),
		},
		Boot:   store.Identity().Boot,
		Certs:  certificates,
		Faults: inject.FaultsFrom(ctx),
		Logger: logger,
		Memory: shares,
	}
	layout.Announce(n.self.Node, inject.ClusterVersion(ctx))
	n.running, n.stop = context.WithCancel(context.WithoutCancel(ctx))
	n.joiner, n.work = newJoiner(n), metrics.NewWork(machines)
	n.survivor = newSurvivor(n, bound)
	n.self.Survivor, n.self.Stop = n.survivor, n.fail
	n.server = rpc.NewServer(n.self, n.joiner, listener)
	n.server.Requests().Follow(n.work.Calls())
	n.traces = traces.Start(n.running, config.Name, logger)
	n.server.Trace(n.traces)
	return n, bound, nil
}

func (n *Node) start(ctx context.Context, bound *net.TCPAddr) error {
	cluster := n.disk.Identity().Cluster
	if !cluster.IsZero() {
		if _, err := n.bind(cluster, false); err != nil && !errors.Is(err, errHalted) {
			return err
		}
	}
	n.serve()
	if !cluster.IsZero() {
		if err := n.joiner.checkList(ctx); err != nil {
			return err
		}
	}

	// The advertised address need not be reachable from the node itself.
	own := *bound
	if own.IP.IsUnspecified() {
		own.IP = net.IPv4(127, 0, 0, 1)
	}
	ctx, cancel := context.WithTimeout(ctx, selfDialTimeout)
	defer cancel()
	local := &calling.Local{Node: base.NodeID(n.self.Node.GetId()), Submit: n.server.Submit, Dial: n.self.Dial}
	var err error
	n.client, err = client.Dial(calling.WithLocal(pager.Into(ctx, &n.pager), local), client.Config{Endpoints: []string{own.String()}})
	if err != nil {
		return fmt.Errorf("the node cannot reach its own port: %w", err)
	}
	if cluster.IsZero() {
		n.self.Logger.Info("waiting to join a cluster, or for `shardctl init`", "address", n.Address())
	} else {
		n.self.Logger.Info("serving", "address", n.Address(), "cluster", cluster.String())
	}
	n.workers.Go(n.joiner.run)
	return nil
}

func (n *Node) serve() {
	n.workers.Go(func() {
		if err := n.server.Serve(); err != nil {
			n.fail(fmt.Errorf("cannot accept connections: %w", err))
		}
	})
}

// bind makes the node a member of cluster, unless it is already a member of one. It returns the
// engine that runs from then on.
func (n *Node) bind(cluster base.ClusterID, founder bool) (*engine, error) {
	n.bindMu.Lock()
	defer n.bindMu.Unlock()
	if n.engine != nil {
		return n.engine, nil
	}
	if n.running.Err() != nil {
		return nil, refusal.New(refusal.Unavailable, "node %s is shutting down", n.config.Name)
	}
	var err error
	empty := n.disk.Identity().Cluster.IsZero()
	if empty {
		err = n.disk.Bind(cluster, founder)
	}
	if err == nil {
		n.engine, err = n.survivor.startEngine()
	}
	if err != nil {
		if !errors.Is(err, errHalted) {
			n.fail(err)
		}
		return nil, err
	}
	if empty {
		n.self.Logger.Info("joined a cluster", "cluster", cluster.String(), "founder", founder)
	}
	return n.engine, nil
}

// member returns the engine, or nil if the node belongs to no cluster or is halted.
func (n *Node) member() *engine {
	n.bindMu.Lock()
	defer n.bindMu.Unlock()
	return n.engine
}

// ownClient is the node's client, for services that begin before it has been dialled.
type ownClient struct{ node *Node }

func (o ownClient) await() (*client.Client, error) {
	<-o.node.dialled
	if o.node.client == nil {
		return nil, refusal.New(refusal.Unavailable, "node %s failed to start", o.node.config.Name)
	}
	return o.node.client, nil
}

func (o ownClient) call(ctx context.Context, space string, request machine.Request) ([]byte, error) {
	c, err := o.await()
	if err != nil {
		return nil, err
	}
	return c.Space(space).Call(ctx, request)
}

func (o ownClient) page(ctx context.Context, request *route.Request) route.Outcome {
	if _, err := o.await(); err != nil {
		return route.Outcome{Err: err}
	}
	return o.node.pager(ctx, request)
}

func (o ownClient) Transact(ctx context.Context, f func(machine.Txn) error) error {
	c, err := o.await()
	if err != nil {
		return err
	}
	return c.Transact(ctx, f)
}

func (o ownClient) changes(ctx context.Context, space string, request machine.ChangesRequest) iter.Seq2[machine.Batch, error] {
	c, err := o.await()
	if err != nil {
		return func(yield func(machine.Batch, error) bool) { yield(machine.Batch{}, err) }
	}
	return c.Space(space).Changes(ctx, request)
}

// Address returns the address that the node advertises.
func (n *Node) Address() string { return n.self.Node.GetAddress() }

// Client returns a client of the node's cluster, which skips the network for shards that are led
// here. It is closed with the node.
func (n *Node) Client() *client.Client { return n.client }

// Done returns a channel that is closed when the node has stopped, by Close or by a fault.
func (n *Node) Done() <-chan struct{} { return n.done }

// Err returns the fault that stopped the node, or nil.
func (n *Node) Err() error {
	n.errMu.Lock()
	defer n.errMu.Unlock()
	return n.err
}

// Close hands the node's leaderships to other replicas, lets replies leave, and stops the node. It
// waits for the others no longer than a few election timeouts. It returns what Err then returns,
// and may be called again.
func (n *Node) Close() error {
	n.stop()
	<-n.done
	return n.Err()
}

// fail stops the node. The first cause is the one that Err reports.
func (n *Node) fail(err error) {
	n.errMu.Lock()
	defer n.errMu.Unlock()
	if n.err == nil {
		n.err = err
	}
	n.stop()
}
