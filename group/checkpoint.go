package group

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/statedb"
)

// logPerDirtyByte keeps a shard whose keys are written again and again from storing them all for little log.
const logPerDirtyByte = 4

// storage is how far the state DB has come.
type storage struct {
	// saved is what the state DB holds.
	saved apply.Meta
	// saving is the change on its way there, which may be the parent's if this is a right half.
	saving *job.Change
	// structural is set while saving is more than a checkpoint. The baton then goes with it.
	structural *structural
	// dueAt is the tick of the next checkpoint, or zero if apply has not passed the last one.
	dueAt int
	// dirtyBytes is the replica's share of Env.DirtyBytes, apart from saving.
	dirtyBytes int
	recall     recallShare
	// thaw is set until the shard has been told that its checkpoint is saved.
	thaw bool
	// compaction is an FSM's image that waits for the next checkpoint.
	compaction *statedb.Compaction
}

func (r *Replica) checkpoint() {
	if !r.idle() || r.storage.saving != nil {
		return
	}
	if r.storage.thaw {
		r.shard.Saved()
		r.storage.thaw = false
		r.setRecalledBytes(0)
	}
	r.expireRecall()
	if r.checkpointDue() {
		r.save(&job.Change{Checkpoints: []*apply.Checkpoint{r.shard.Checkpoint()}})
	}
}

func (r *Replica) checkpointDue() bool {
	s, applied := &r.storage, r.meta.Applied.Index
	if applied == s.saved.Applied.Index {
		return false
	}
	return r.env.Ticks >= s.dueAt || r.raft.Asleep() || s.compaction != nil ||
		r.meta.Newer(s.saved.Descriptor) || // a learner's snapshot must name the learner
		r.figures.middleAfter > s.saved.Applied.Index ||
		s.dirtyBytes >= r.env.CheckpointBytes ||
		r.raft.LogBytes(s.saved.Applied.Index)-r.raft.LogBytes(applied) >= max(r.env.CheckpointBytes, logPerDirtyByte*s.dirtyBytes) ||
		s.dirtyBytes > 0 && r.env.DirtyBytes > r.env.MaxDirtyBytes/2
}

// save sends a change to the state DB, with all that was dirty in it.
func (r *Replica) save(change *job.Change) {
	change.Group = r.group
	change.Compaction, r.storage.compaction = r.storage.compaction, nil
	r.storage.saving, r.storage.dueAt = change, 0
	r.setDirtyBytes(0)
	r.setRecalledBytes(0)
	r.env.DirtyBytes += change.Bytes()
	r.env.Out.Changes = append(r.env.Out.Changes, change)
}

// Aftermath is what a durable change did to replicas, perhaps the one that made it.
type Aftermath struct {
	// Born got its first state, and Ended are gone from the state DB.
	Born  *Replica
	Ended []*Replica
}

// Saved says that the replica's change is durable.
func (r *Replica) Saved(change *job.Change) (after Aftermath) {
	r.env.DirtyBytes -= change.Bytes()
	done := r.storage.structural
	r.storage.saving, r.storage.structural = nil, nil
	if len(change.Checkpoints) == 0 {
		return Aftermath{Ended: []*Replica{r}}
	}
	r.storage.saved, r.storage.thaw = change.Checkpoints[0].Meta, true
	r.figures.stale = true
	if done != nil {
		r.finishStructural(done, change)
		after = Aftermath{done.born, done.absorbed}
	}
	r.truncate()
	return after
}
