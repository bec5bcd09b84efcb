package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/bar/slotdir"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/ops/metrics"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/rpc/peer"
)

// stopTimeout bounds the wait for jobs that are running when the node stops. Go cannot end a
// goroutine that is stuck in a machine's handler or in a sync.
const stopTimeout = 10 * time.Second

// engine is the part of a node that runs once it belongs to a cluster: the host, and the goroutines
// that bring it events and carry out its effects.
type engine struct {
	cluster         base.ClusterID
	machines        definition.Machines
	electionTimeout time.Duration
	logger          *slog.Logger
	metrics         *metrics.Work
	disk            *disk.Disk
	slots           *slotdir.Dir
	peers           *peer.Peers
	loop            *loop
	pools           [job.Pools]*jobQueue
	diskFull        atomic.Bool
	transfers       transfers
	stopNode        func(error)
	started         time.Time
	clockOffset     time.Duration

	// active ends when the engine is to start nothing more. The loop then only takes back what
	// it has handed out, so it outlives the workers.
	active          context.Context
	deactivate      context.CancelFunc
	workers, looper sync.WaitGroup

	// These belong to the loop.
	host          *host.Host
	effects       host.Effects
	layoutVersion uint64
}

func startEngine(n *Node) (*engine, error) {
	contents, err := n.disk.Load()
	if err != nil {
		return nil, err
	}
	tuning := host.TuningFor(n.self.Memory)
	tuning.Tick = n.config.HeartbeatInterval
	tuning.ElectionTicks = int(n.config.ElectionTimeout / n.config.HeartbeatInterval)
	tuning.NoSleep = n.config.NoSleep
	tuning.NoDigests = inject.NoDigests(n.running)
	if inject.QuickBalancer(n.running) {
		tuning.Balancing = host.QuickBalancing()
		tuning.CheckpointTicks /= 10 // The balancer learns a shard's size from its checkpoints.
	}
	e := &engine{
		cluster:         n.disk.Identity().Cluster,
		machines:        n.machines,
		electionTimeout: n.config.ElectionTimeout,
		logger:          n.self.Logger,
		metrics:         n.work,
		disk:            n.disk,
		loop:            newLoop(),
		stopNode:        n.fail,
		started:         time.Now(),
		clockOffset:     inject.ClockOffset(n.running),
	}
	e.openSlots(n, contents.Bars)
	var tracer group.Tracer
	if n.traces != nil {
		tracer = n.traces
	}
	e.host, err = host.New(host.Config{
		Self:     n.self.Node,
		Identity: n.disk.Identity(),
		Machines: n.machines,
		Tuning:   tuning,
		Rand:     rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())),
		Logger:   e.logger,
		Tracer:   tracer,
	}, contents, base.TimeOf(time.Now()).Add(e.clockOffset))
	if err != nil {
		return nil, errors.Join(err, e.slots.ReleaseCrashOutput())
	}
	e.peers, err = peer.NewPeers(n.self, e.cluster, e.loop, receiver{e.host}, n.disk.Addresses())
	if err != nil {
		return nil, errors.Join(err, e.slots.ReleaseCrashOutput())
	}
	e.active, e.deactivate = context.WithCancel(context.Background())
	e.startTransfers(tuning.SnapshotChunkBytes)
	e.startPools(n.self.Memory)
	e.workers.Go(e.relieveAppliers)
	e.workers.Go(e.keepHouse)
	e.workers.Go(e.measureFiles)
	e.workers.Go(e.markCalls)
	e.looper.Go(func() { e.loop.run(tuning.Tick, e.tick, e.flush) })
	return e, nil
}

// receiver is the host as the transport sees it.
type receiver struct{ *host.Host }

func (r receiver) Retired(node base.NodeID) bool { return r.Controller().Retired(node) }

func (e *engine) backend(own ownClient) *rpc.Backend {
	return &rpc.Backend{
		Peers: e.peers, Loop: e.loop, Host: e.host, Machines: e.machines,
		Ready: e.ready, Call: own.call, Page: own.page, Transactor: own, Changes: own.changes, StageSnapshot: e.stageSnapshot, ElectionTimeout: e.electionTimeout,
	}
}

func (e *engine) tick() {
	e.host.Tick()
	e.host.TickReadiness(time.Since(e.started))
}

// ready runs on the loop.
func (e *engine) ready() *refusal.Error { return e.host.Ready(time.Since(e.started)) }

// flush ends a turn of the loop by handing out all that the turn's events gave rise to. The host
// has already held back whatever must wait for a sync, so no order among these affects safety.
func (e *engine) flush() {
	if e.active.Err() != nil {
		return
	}
	now := time.Now()
	e.host.Flush(host.Clock{Wall: base.TimeOf(now).Add(e.clockOffset), Uptime: now.Sub(e.started)}, &e.effects)
	for _, j := range e.effects.Jobs {
		e.pools[j.Pool()].push(j)
	}
	e.transfers.jobs.Add(uint64(len(e.effects.Jobs)))
	// The goroutine woken last runs first, and a follower has the longer way to go.
	for _, send := range e.effects.Sends {
		e.peers.Send(send.To, send.Lane, send.Frame)
	}
	for _, send := range e.effects.Snapshots {
		e.workers.Go(func() { e.sendSnapshot(send) })
	}
	if finding := e.effects.GoneBack; finding != nil {
		err := e.disk.OlderCopy(finding)
		e.logger.Error("this node has gone back in time", "error", err)
		e.deactivate()
		e.stopNode(err)
	}
	if controller := e.host.Controller(); controller.Version() != e.layoutVersion {
		e.layoutVersion = controller.Version()
		e.peers.Registered(controller.Nodes())
		e.peers.Require(controller.ClusterVersion())
	}
}

// storageFault stops the node. Nothing more is sent from then on, so nothing more is promised.
func (e *engine) storageFault(err error) {
	e.deactivate()
	// To a DB, the loss of its directory can look like damage.
	if cause := e.disk.CheckInPlace(); errors.Is(cause, disk.ErrDisplaced) {
		err = cause
	}
	err = fmt.Errorf("the node stopped because its storage failed: %w", err)
	e.logger.Error("storage failed", "error", err)
	e.stopNode(err)
}

// stop lets the jobs that are out finish, and has the host release its hold on the disk. It fails
// if a job does not end.
func (e *engine) stop() error {
	e.deactivate()
	e.loop.call(func() {
		for _, pool := range e.pools {
			pool.close()
		}
	})
	e.peers.Close()
	finished := waitFor(&e.workers, stopTimeout)
	e.loop.halt()
	e.looper.Wait()
	e.closeSlots(finished)
	if !finished {
		return errors.New("a machine's handler or a write to the disk is stuck, so the data directory stays open until the process exits")
	}
	for _, j := range e.host.Shutdown() {
		if err := j.Run(e.disk); err != nil {
			e.storageFault(err)
		}
	}
	return nil
}

func waitFor(group *sync.WaitGroup, limit time.Duration) bool {
	finished := make(chan struct{})
	go func() {
		group.Wait()
		close(finished)
	}()
	select {
	case <-finished:
		return true
	case <-time.After(limit):
		return false
	}
}
