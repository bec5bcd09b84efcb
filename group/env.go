package group

import (
	"log/slog"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/hook"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
	sharddpb "github.com/shardd/shardd/proto"
)

// Tuning is the timeouts and budgets of every replica on a node.
type Tuning struct {
	// Tick is the heartbeat interval, and the unit of every other timeout.
	Tick          time.Duration
	ElectionTicks int
	// A group sleeps after SleepTicks with no request, unless NoSleep is set on its leader's node.
	SleepTicks int
	NoSleep    bool
	// ReplyLife is how long after its birth a command can be retried.
	ReplyLife time.Duration

	// PendingBytes bounds the parcels that a replica has taken and not yet answered.
	PendingBytes int
	// WatchBytes bounds the watches that all replicas together hold.
	WatchBytes int
	// EntryBytes is where a leader ends one entry and starts the next.
	EntryBytes int
	// ApplyBytes bounds the entries of one job, so that shards take turns.
	ApplyBytes int
	// NodeBacklogBytes bounds the entries that all followers together hold and have not applied.
	NodeBacklogBytes int
	// CacheBytes bounds the applied entries that stay in memory for slow followers.
	CacheBytes int

	// A checkpoint is due within CheckpointTicks, after CheckpointBytes of dirty keys or up to four
	// times that of log, and when the group sleeps. Together they bound what a restart replays.
	CheckpointTicks int
	CheckpointBytes int
	// JournalBytes is how long an FSM's journal may grow, however small its image.
	JournalBytes int
	// RecallBytes bounds Env.RecalledBytes.
	RecallBytes int

	// LogBytes bounds the checkpointed log that is kept for a silent member, and CatchUpBytes that
	// for one that is catching up or loading a snapshot.
	LogBytes     int
	CatchUpBytes int
	// ShownEntries is how many entries outlive their use, for operators to look at.
	ShownEntries int

	SnapshotChunkBytes int

	// NoDigests stops a leader from comparing digests. Only tests set it.
	NoDigests bool
}

// Env is what all of a node's replicas share.
type Env struct {
	Tuning
	Node     base.NodeID
	Name     string
	Raft     raft.Options
	Machines hook.Machines
	Logger   *slog.Logger
	Host     Host

	// Now is the wall clock as of this turn of the loop, and Ticks the ticks so far.
	Now   base.Time
	Ticks int
	// DirtyBytes is the memory in all write-back layers and checkpoints. Applying pauses while it
	// is over MaxDirtyBytes.
	DirtyBytes    int
	MaxDirtyBytes int
	// RecalledBytes is the memory in which shards keep what queries have read, up to about RecallBytes.
	RecalledBytes int
	// Campaigns is how many more sleeping groups may replace their leader in this tick.
	Campaigns int
	// Elected counts the times that a replica here has become leader.
	Elected int

	Out          Outbox
	ready        raft.Ready
	backlogBytes int
	watchBytes   int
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
}

// Condition is how a node is doing, this one included.
type Condition struct {
	Live, Leaving, DiskFull bool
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
