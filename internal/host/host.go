package host

import (
	"log/slog"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/shardctl/layout"
)

// Config is what a host is made from.
type Config struct {
	Self *sharddpb.Node
	// Identity must name a cluster. A founder makes the controller's group if it has not yet.
	Identity disk.Identity
	Machines definition.Machines
	Tuning   Tuning
	Rand     *rand.Rand
	Logger   *slog.Logger
	// Tracer is nil unless the node exports traces.
	Tracer group.Tracer
}

// Host is one node's decisions.
type Host struct {
	tuning Tuning
	boot   uint64
	env    group.Env

	replicas  replicas
	alarms    alarms
	peers     peers
	lineage   *lineage.Tracker
	clocks    clocks
	writers   writers
	snapshots snapshots
	reports   reports
	control   control
	closing   closing
	handlers  handlers
	errands   errands
	cuts      cuts
	readiness readiness
	self      group.Condition
	diskFree  uint64
}

// Effects is what a host wants done.
type Effects struct {
	Sends     []Send
	Jobs      []job.Job
	Snapshots []SnapshotSend
	// GoneBack, if set, shows that the directory is an older copy. The node must stop.
	GoneBack *lineage.Finding
}

// Send is a frame for a peer. It may be dropped.
type Send struct {
	To    base.NodeID
	Lane  wire.Lane
	Frame wire.Frame
}

// New returns a host with the replicas that its disk holds.
func New(config Config, contents disk.Contents, now base.Time) (*Host, error) {
	t := config.Tuning
	controller := (*definition.Machine)(layout.Machine)
	machines := definition.Machines{controller.Name(): controller}
	maps.Copy(machines, config.Machines)

	h := &Host{tuning: t, boot: config.Identity.Boot, self: group.Condition{Live: true}}
	h.env = group.Env{
		Tuning: t.Tuning, Node: config.Identity.Node, Name: config.Self.GetName(),
		Machines: machines, Logger: config.Logger, Tracer: config.Tracer, Host: neighbourhood{h}, Now: now, MaxDirtyBytes: t.DirtyBytes,
		NewestFormat: layout.ClusterVersionOf(config.Self),
		Raft: raft.Options{
			ElectionTicks: t.ElectionTicks, Leases: config.Identity.Cluster.Leases(), Rand: config.Rand,
			MaxAppendBytes: t.AppendBytes, MaxInflightBytes: t.InflightBytes,
			MaxUncommittedBytes: t.UncommittedBytes, MaxBacklogBytes: t.BacklogBytes,
		},
	}
	h.env.Deltas.Limit = t.DeltaBytes
	h.replicas = newReplicas(contents.Tombstones)
	h.alarms = newAlarms()
	h.handlers.panics = map[handlerName]*panicLog{}
	h.lineage = newTracker(config, contents.Lineage)
	h.peers.byID = map[base.NodeID]*peer{}
	h.control.Controller = shardctl.New(shardctl.Options{
		Self: config.Self, Cluster: config.Identity.Cluster, Tick: t.Tick, ElectionTicks: t.ElectionTicks,
		Rand: config.Rand, Logger: config.Logger, Balancing: t.Balancing, KeptBars: contents.Bars, Machines: machines,
	}, controllerHost{h})

	for _, stored := range contents.Replicas {
		h.index(h.add(group.FromDisk(&h.env, stored)))
	}
	if config.Identity.Founder {
		first := apply.FirstMeta(shardctl.Founding(config.Identity.Node), now)
		first.Format = h.env.NewestFormat
		h.create(first)
	}
	return h, nil
}

// Controller returns this node's part of the controller.
func (h *Host) Controller() *shardctl.Controller { return h.control.Controller }

// Tick says that one heartbeat interval has passed.
func (h *Host) Tick() {
	h.lineage.Tick()
	if !h.lineage.Admitted() {
		return
	}
	h.env.Ticks++
	h.alarms.ticked = true
	h.env.Campaigns = h.tuning.Campaigns
	h.snapshots.waiting = 0
	h.watchWriters()
	silenced := h.tickPeers()
	h.tickClocks()
	h.tickReports()
	h.tickReplicas()
	// This follows the replicas' ticks, so that the second in rank has a whole tick to wait. Groups that were asleep
	// have acted on the node's condition already, and spread their elections out.
	for _, node := range silenced {
		h.each(func(s *slot) { s.Silent(node) })
	}
	h.tickClosing()
	h.tickCuts()
	h.errands.ticked = true
	h.control.Tick()
}

// Submit takes a parcel that has passed Vet, and calls reply as group.Replica.Submit does.
func (h *Host) Submit(parcel wire.Vetted, reply func(*sharddpb.Receipt)) {
	id := base.GroupID(parcel.GetShard())
	switch s := h.replicas.byGroup[id]; {
	case !h.lineage.Admitted():
		reply(&sharddpb.Receipt{Id: parcel.GetId(), Refusal: h.notAdmitted().Refusal})
	case s == nil:
		why := h.noReplica(id)
		reply(&sharddpb.Receipt{Id: parcel.GetId(), Refusal: why.Refusal, Routes: h.routes(id)})
	case h.writers.stalled && parcel.GetRead() != sharddpb.Read_READ_STALE:
		why := refusal.New(refusal.Unavailable, "the disk of node %s has stopped answering", h.env.Name)
		reply(&sharddpb.Receipt{Id: parcel.GetId(), Refusal: why.Refusal})
	default:
		h.touch(s).Submit(parcel, reply)
	}
}

// Flush acts on the events since the last one. It resets out, and fills it.
func (h *Host) Flush(now Clock, out *Effects) {
	h.readClock(now)
	clear(out.Sends)
	clear(out.Jobs)
	*out = Effects{Sends: out.Sends[:0], Jobs: out.Jobs[:0], Snapshots: out.Snapshots[:0]}
	if !h.flushLineage(out) {
		return
	}
	h.ringAlarms()
	for again := true; again; again = len(h.replicas.touched)+len(h.control.inbox) > 0 {
		h.flushController()
		h.flushHolds()
		h.flushReplicas()
		h.flushErrands()
		h.flushNotes()
		h.watchController()
		h.flushReports()
	}
	h.flushJobs(out)
	h.flushSnapshots(out)
	h.flushPeers(out)
}

// Shutdown returns the jobs that store what the host remembers of its peers, and release what it still
// holds of the disk. The driver calls it last, once every job that it has run is Done.
func (h *Host) Shutdown() []job.Job {
	h.each(func(s *slot) { s.Release() })
	h.expireViews(math.MaxInt)
	jobs := slices.DeleteFunc(h.env.Out.Jobs, func(j job.Job) bool {
		_, unpins := j.(*job.Unpin)
		return !unpins
	})
	if write := h.lineage.Unwritten(); write != nil {
		jobs = append(jobs, &job.Remember{Write: write})
	}
	return jobs
}

// Abandon answers every request that the host still holds. It follows Shutdown, when the process
// goes on without the host. No Flush comes after it, so nothing is deleted.
func (h *Host) Abandon() { h.each(func(s *slot) { s.Remove(group.LeftGroup) }) }
