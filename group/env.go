package group

import (
	"log/slog"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/snapshot"
)

// Env is what all of a node's replicas share.
type Env struct {
	Tuning
	Node     base.NodeID
	Name     string
	Raft     raft.Options
	Machines definition.Machines
	Logger   *slog.Logger
	Host     Host
	// Tracer is nil unless the node exports traces.
	Tracer Tracer
	// NewestFormat is the highest cluster version that the node's build can run.
	NewestFormat base.ClusterVersion

	// Now is the wall clock as of this turn of the loop, and Ticks the ticks so far.
	Now   base.Time
	Ticks int
	// Uncompared is set while Now has yet to be held against any peer's clock. Nothing is stamped meanwhile.
	Uncompared bool
	// DirtyBytes is the memory in all write-back layers and checkpoints. Applying pauses while it
	// is over MaxDirtyBytes.
	DirtyBytes    int
	MaxDirtyBytes int
	// Deltas counts the memory of the deltas that leaders have made and not yet applied.
	Deltas  job.DeltaBudget
	scratch apply.Scratch
	// CachedBytes is the memory in which shards keep what queries have read, up to about ReadCacheBytes.
	CachedBytes int
	// Campaigns is how many more sleeping groups may replace their leader in this tick.
	Campaigns int
	// Elected counts the times that a replica here has become leader.
	Elected int
	// Bars says which calls must not run on this node.
	Bars *bar.Set

	Out          Outbox
	ready        raft.Ready
	misreaders   misreaders
	totals       memoryTotals
	backlogBytes int
	watchBytes   int
	// followerBytes is the part of watchBytes that readers of changes hold.
	followerBytes int
}

// Host is what a replica may ask about the world around it.
type Host interface {
	Condition(base.NodeID) Condition
	// ControllerNode returns the node that leads the controller, or zero.
	ControllerNode() base.NodeID
	// Routes tells a client that came to the wrong place where a group and its neighbours are.
	Routes(base.GroupID) []*sharddpb.Route
	// MakeRoom holds a place for the right half of a split, as an empty replica. It returns nil if
	// that replica has already been removed from this node.
	MakeRoom(right base.Descriptor, self base.Member) *Replica
	// Overlapping returns the other groups' replicas that hold any of d's span.
	Overlapping(d base.Descriptor) []*Replica
	// Directory returns the spaces that messages can be sent to.
	Directory() base.Directory
	// ClusterVersion returns the version in force, as far as the node has heard.
	ClusterVersion() base.ClusterVersion
	// Cutting reports whether the holds for a cut are still wanted.
	Cutting(base.CutID) bool
	// KeepHeld takes the view that a replica has made at a hold.
	KeepHeld(base.GroupID, apply.Hold, *snapshot.Source)
}

// Condition is how a node is doing, this one included.
type Condition struct {
	Live, Leaving, DiskFull bool
	Reserve                 Reserve
	// ClockOff is set while its wall clock is far from those of a majority of the nodes.
	ClockOff bool
}

// Outbox collects replicas' effects until the host takes them.
type Outbox struct {
	Messages []wire.Envelope
	Notes    []Note
	// Writes are for the log DB, in order, and Syncs say whom to tell when they are durable.
	Writes []logdb.Write
	Syncs  []Sync
	// Changes are for the state DB.
	Changes []*job.Change
	// Jobs can run at once, except an Install, which takes its turn with Changes.
	Jobs      []job.Job
	Snapshots []SnapshotWanted
	Errands   []Errands
	// Hung is the calls whose handlers replicas have given up on.
	Hung []bar.Call
}

// Note is a note for a node, which may be this one.
type Note struct {
	To   base.NodeID
	Note *pb.Note
}

// Sync is a replica's interest in a write to the log.
type Sync struct {
	Replica *Replica
	Seq     raft.WriteSeq
}

// SnapshotWanted is a leader's wish to send its state to a follower.
type SnapshotWanted struct {
	Replica *Replica
	To      base.Member
	Term    base.Term
}

// tell sends a note to a node.
func (o *Outbox) tell(node base.NodeID, note *pb.Note) { o.Notes = append(o.Notes, Note{node, note}) }

// hand gives out a job.
func (o *Outbox) hand(j job.Job) { o.Jobs = append(o.Jobs, j) }

// patience is how many ticks a request that is in no entry waits here before it is sent elsewhere.
func (e *Env) patience() int { return 2 * e.ElectionTicks }

func (e *Env) newRead(q request) read { return read{request: q, deadline: e.Ticks + e.patience()} }

func (e *Env) newShard(meta apply.Meta) *apply.Shard {
	return apply.New(meta, e.Machines[meta.Space.Machine])
}
