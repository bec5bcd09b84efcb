package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/storage/statedb"
)

// logPerDirtyByte is how much log must have gathered for each dirty byte before the log's size calls for
// a checkpoint. It keeps a shard whose keys are written again and again from storing them all too often.
const logPerDirtyByte = 4

// checkpoints follows how far a replica's state has come in the state DB.
type checkpoints struct {
	// saved is what the state DB holds.
	saved apply.Meta
	// saving is the change on its way there. For the right half of a split, it is the parent's change.
	saving *job.Change
	// dueAt is the tick of the next checkpoint, or zero if nothing has been applied since the last.
	dueAt int
	// untold is set from when a checkpoint is durable until the shard has been told so.
	untold bool
	// compaction is an FSM's new image, which waits to be stored with the next checkpoint.
	compaction *statedb.Compaction
}

// schedule sets the time of the next checkpoint, unless it is set. The time is partly random, because
// shards that all checkpointed together would stall the node's calls.
func (c *checkpoints) schedule(env *Env) {
	if c.dueAt == 0 {
		c.dueAt = env.Ticks + 1 + env.CheckpointTicks - env.Raft.Rand.IntN(env.CheckpointTicks/2+1)
	}
}

// due reports whether a shard in state m should be stored now. dirtyBytes and logBytes are the keys that
// have changed, and the entries that have been applied, since it last was.
func (c *checkpoints) due(env *Env, m *apply.Meta, dirtyBytes, logBytes int) bool {
	// A new member can be sent a snapshot only once the stored descriptor names it.
	reconfigured := m.Newer(c.saved.Descriptor)
	// A build is judged by the stored state as soon as it starts, so that must not pass for blank.
	firstKey := c.saved.Blank && !m.Blank
	large := dirtyBytes >= env.CheckpointBytes || logBytes >= max(env.CheckpointBytes, logPerDirtyByte*dirtyBytes)
	nodeIsShort := env.wantsCheckpointOf(dirtyBytes) || env.totals.replay > env.ReplayBytes/2
	return env.Ticks >= c.dueAt || c.compaction != nil || reconfigured || firstKey || large || nodeIsShort
}

// checkpoint stores the shard's changes if that is due.
func (r *Replica) checkpoint() {
	c := &r.checkpoints
	if !r.life.idle() || c.saving != nil {
		return
	}
	if c.untold {
		r.life.shard.Saved()
		c.untold, r.memory.justSaved = false, true
		r.memory.count(r.env, r.life.shard) // A split or a merge has dropped its agenda, and no job may follow.
	}
	if r.memory.cacheExpired(r.env, r.raft.Asleep()) {
		r.life.shard.DropReadCache()
		r.life.shard.DropGaps()
		r.memory.setCached(r.env, 0)
	}
	saved, applied := c.saved.Applied.Index, r.meta.Applied.Index
	if applied == saved {
		return
	}
	logBytes := r.raft.LogBytes(saved) - r.raft.LogBytes(applied)
	if r.raft.Asleep() || r.stats.size.middleAfter > saved || c.due(r.env, &r.meta, r.memory.dirty, logBytes) {
		r.save(&job.Change{Checkpoints: []*apply.Checkpoint{r.life.shard.Checkpoint()}})
	}
}

// save sends a change to the state DB. The change takes over the memory of all that was dirty.
func (r *Replica) save(change *job.Change) {
	c := &r.checkpoints
	if c.saving != nil {
		panic(fmt.Sprintf("shard %d, term %d, entry %d: two changes are on their way to the state DB", r.group, r.seen.Term, r.meta.Applied.Index))
	}
	change.Group, change.Compaction = r.group, c.compaction
	c.saving, c.dueAt, c.compaction = change, 0, nil
	r.memory.release(r.env)
	r.env.DirtyBytes += change.Bytes()
	r.env.Out.Changes = append(r.env.Out.Changes, change)
}

// Aftermath is what a durable change did to replicas, which may include the one that made it.
type Aftermath struct {
	// Born got its first state, and Ended are gone from the state DB.
	Born  *Replica
	Ended []*Replica
}

// Saved says that the replica's change is durable.
func (r *Replica) Saved(change *job.Change) (after Aftermath) {
	r.env.DirtyBytes -= change.Bytes()
	r.checkpoints.saving = nil
	structural := r.life.takeFromWriter()
	if len(change.Checkpoints) == 0 {
		return Aftermath{Ended: []*Replica{r}}
	}
	r.checkpoints.saved, r.checkpoints.untold = change.Checkpoints[0].Meta, true
	r.stats.size.stale = true
	if structural != nil {
		r.finishStructural(structural, change)
		after = Aftermath{structural.born, structural.absorbed}
	}
	r.truncate()
	r.countBacklog()
	return after
}

// keepCompaction keeps an FSM's new image for the next checkpoint, which is then due.
func (r *Replica) keepCompaction(run *job.Run) {
	if run.NotCompacted != nil {
		r.env.Logger.Error("an FSM's journal cannot be shortened, so its restarts take ever longer",
			"shard", r.group, "machine", r.meta.Space.Machine, "why", base.PrivateQuotes(run.NotCompacted.Error()))
	}
	if run.Compaction != nil {
		r.debug(event.FSMWroteImage)
		r.dropCompaction()
		r.checkpoints.compaction, run.Compaction = run.Compaction, nil
	}
}

// dropCompaction lets go of an image whose state is being replaced or deleted.
func (r *Replica) dropCompaction() {
	if c := r.checkpoints.compaction; c != nil {
		r.checkpoints.compaction = nil
		r.env.Out.hand(&job.Discard{Stage: c})
	}
}
