package host

import (
	"time"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/shardctl/planner"
)

// Tuning is a node's timeouts and budgets. Nodes need not agree on any of it.
type Tuning struct {
	group.Tuning
	Balancing shardctl.Balancing

	// These are the consensus core's budgets, for each group: see raft.Options.
	AppendBytes, InflightBytes, UncommittedBytes, BacklogBytes int
	// DirtyBytes bounds the write-back layers of all shards together.
	DirtyBytes int
	// SaveBytes is where one write to the state DB ends, so that a split does not wait long.
	SaveBytes int
	// Snapshots bounds those being sent, and those being received.
	Snapshots int
	// Campaigns bounds the elections that a node starts in one tick for groups that were asleep.
	Campaigns int
	// ClockSkew is how far the wall clock may be from those of a majority of the nodes. Zero sets no limit.
	ClockSkew time.Duration
}

// DefaultTuning returns the settings of a real node that has ample memory.
func DefaultTuning() Tuning { return TuningFor(memory.Ample()) }

// TuningFor returns the settings of a real node with those shares of memory.
func TuningFor(m memory.Shares) Tuning {
	return Tuning{
		Tuning: group.Tuning{
			Tick:               100 * time.Millisecond,
			ElectionTicks:      10,
			SleepTicks:         10,
			ReplyLife:          10 * time.Minute,
			PendingBytes:       min(16<<20, m.Parcels/2),
			WatchBytes:         m.Watches,
			EntryBytes:         1 << 20,
			DeltasInFlight:     4,
			WriteBytes:         m.Writes,
			DeltaBytes:         m.Deltas,
			ApplyBytes:         1 << 20,
			GatherBytes:        64 << 10,
			GatherTicks:        5,
			NodeBacklogBytes:   m.Backlog / 2,
			CacheBytes:         4 << 20,
			NodeCacheBytes:     m.Entries,
			RecordBytes:        m.Records,
			TimerBytes:         m.Timers,
			AgendaBytes:        m.Agenda,
			ReplayBytes:        m.Replay,
			CheckpointTicks:    200,
			CheckpointBytes:    m.Dirty / 4,
			JournalBytes:       4 << 20,
			ReadCacheBytes:     m.ReadCache,
			LogBytes:           64 << 20,
			CatchUpBytes:       4 << 30,
			ShownEntries:       32,
			SnapshotChunkBytes: 256 << 10,
			ChangePageBytes:    256 << 10,
		},
		AppendBytes:      1 << 20,
		InflightBytes:    4 << 20,
		UncommittedBytes: 16 << 20,
		BacklogBytes:     m.Backlog / 8,
		DirtyBytes:       m.Dirty,
		SaveBytes:        8 << 20,
		Snapshots:        4,
		Campaigns:        512,
		ClockSkew:        2 * time.Second,
	}
}

// QuickBalancing returns waits that are short enough for a test of real processes.
func QuickBalancing() shardctl.Balancing {
	return shardctl.Balancing{
		Limits:   planner.Limits{MoveCooldown: time.Second, SplitAfter: 2 * time.Second, MergeAfter: 2 * time.Second},
		HandsOff: 5 * time.Second,
		Backoff:  500 * time.Millisecond,
	}
}
