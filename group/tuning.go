package group

import "time"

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

	// PendingBytes bounds the parcels that a replica has taken and not yet answered. Those that wait for locks may take as much again.
	PendingBytes int
	// WatchBytes bounds the watches that all replicas together hold.
	WatchBytes int
	// EntryBytes is where a leader ends one entry and starts the next.
	EntryBytes int
	// DeltasInFlight bounds the deltas of one shard that are proposed and not yet applied. DeltaBytes bounds the
	// memory of all shards' together.
	DeltasInFlight, DeltaBytes int
	// WriteBytes bounds what one command that is evaluated here may write. Zero leaves that to base.MaxWriteBytes.
	WriteBytes int
	// ApplyBytes bounds the entries of one job, so that shards take turns.
	ApplyBytes int
	// A follower lets up to GatherBytes of commands gather before it applies them, for up to GatherTicks.
	GatherBytes, GatherTicks int
	// Past NodeBacklogBytes of entries that all replicas together have not applied, a follower takes more only if it
	// has none. Past twice that, it takes only small ones.
	NodeBacklogBytes int
	// CacheBytes bounds the applied entries that stay in memory for slow followers, and NodeCacheBytes those of all
	// replicas together.
	CacheBytes, NodeCacheBytes int
	// RecordBytes and TimerBytes bound what all shards together keep in memory of their stored reply records and timers.
	RecordBytes, TimerBytes int
	// AgendaBytes bounds the memory for all shards' locks, and again for all their outboxes.
	AgendaBytes int

	// A checkpoint is due within CheckpointTicks, after CheckpointBytes of dirty keys or up to four
	// times that of log, and when the group sleeps. Together they bound what a restart replays.
	CheckpointTicks int
	CheckpointBytes int
	// ReplayBytes bounds what a restart replays of all shards together, which it must first read into memory.
	ReplayBytes int
	// JournalBytes is how long an FSM's journal may grow, however small its image.
	JournalBytes int
	// ReadCacheBytes bounds Env.CachedBytes.
	ReadCacheBytes int

	// LogBytes bounds the checkpointed log that is kept for a silent member, and CatchUpBytes that
	// for one that is catching up or loading a snapshot.
	LogBytes     int
	CatchUpBytes int
	// ShownEntries is how many entries outlive their use, for operators to look at.
	ShownEntries int

	SnapshotChunkBytes int
	// ChangePageBytes is the size at which a page of the change feed is full.
	ChangePageBytes int

	// NoDigests stops a leader from comparing digests. Only tests set it.
	NoDigests bool
}
