package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/wire"
)

// A structural entry changes the shard itself, and not its keys. apply.Shard.Restructure says what each kind
// does. This file stores the result at once, and lets none of it show until that write is durable.

// structuralChange is what remains to be done once a change to the shard itself is durable.
type structuralChange struct {
	// born is the replica that gets its first state from the change, if there is one. state is that state.
	born  *Replica
	state *apply.Shard
	// absorbed holds the replica that a merge ends, if there is one.
	absorbed []*Replica
	// judged is set if the change is a verdict on a divergence.
	judged bool
}

// Create gives an empty replica the first state of a new shard. It does nothing if the replica has
// state or is getting some.
func (r *Replica) Create(first apply.Meta) {
	if r.life.stage != empty || r.life.install != nil || r.checkpoints.saving != nil {
		return
	}
	state := r.env.newShard(first)
	r.life.lendToWriter(&structuralChange{born: r, state: state})
	r.save(&job.Change{Checkpoints: []*apply.Checkpoint{state.Checkpoint()}})
}

// proposeStructural returns the entry's index, or zero if the core will not take it now.
func (r *Replica) proposeStructural(change *pb.Structural) base.Index {
	data, err := change.MarshalVT()
	if err != nil {
		panic(fmt.Sprintf("shard %d: encoding a structural entry: %v", r.group, err))
	}
	index, err := r.raft.Propose(raft.EntryStructural, data)
	if err != nil {
		return 0
	}
	return index
}

// applyStructural applies an entry and has the result stored. The apply lock goes with the write.
func (r *Replica) applyStructural(entry raft.Entry) {
	decoded, err := wire.DecodeStructural(entry.Data)
	if err != nil {
		r.park(fmt.Sprintf("entry %d: %v", entry.Index, err))
		return
	}
	if (decoded.GetSplit() != nil || decoded.GetMerge() != nil) && r.recallRecords() {
		return
	}
	local, then, write := apply.Local{Self: r.self.Replica}, &structuralChange{}, &job.Change{}
	if attempt, absorbs := r.meta.Absorbs(decoded); absorbs {
		right := r.readyToAbsorb(entry, attempt)
		if right == nil {
			return
		}
		r.debug(event.Merged, "right", right.group)
		local.Frozen, then.absorbed, write.Removal = right.life.shard, []*Replica{right}, right.surrender()
	}
	done := r.life.shard.Restructure(entry, decoded, local)
	then.judged, write.Filling = done.Judged, done.Filling
	write.Checkpoints = []*apply.Checkpoint{r.life.shard.Checkpoint()}
	if done.Right != nil {
		r.placeRightHalf(done.Right, then, write)
	}
	if done.Pinned {
		write.PinChunkBytes = r.env.SnapshotChunkBytes
	}
	r.life.lendToWriter(then)
	r.save(write)
}

// finishStructural lets a durable change show.
func (r *Replica) finishStructural(done *structuralChange, write *job.Change) {
	if done.born == r {
		r.begin(done.state, done.state.Meta().Config.Voters[0] == r.self)
		return
	}
	r.publish()
	r.checkpoints.dueAt = 0
	r.answerProposals(nil)
	if r.seen.Role == raft.Leader && r.meta.RunsOnce() {
		// A thaw lets errands go on, and after a seal the controller waits to hear of the backlog.
		r.leader.errands.More, r.leader.errands.Next = true, 0
	}
	// Only a structural entry or a snapshot changes a version or a schema, so no handler has run under the new one yet.
	if problem := r.judgeBuild(); problem != "" {
		r.debug(event.BuildOutgrown)
		r.park(problem)
	}
	if done.judged {
		r.restartPoll()
	} else if len(done.absorbed) > 0 {
		r.recordSteps(apply.Step{Index: r.meta.Applied.Index, Digest: r.meta.Digest})
	}
	if write.Pinned != nil && r.meta.Hold.Index == r.meta.Applied.Index {
		r.env.Host.KeepHeld(r.group, r.meta.Hold, write.Pinned)
	} else if write.Pinned != nil {
		r.pins.keep(r.env, r.meta, write.Pinned)
	}
	if done.born != nil {
		r.debug(event.Split, "right", done.born.group)
		done.born.checkpoints.saving = nil
		done.born.begin(done.state, r.seen.Role == raft.Leader)
	}
}

// begin starts an empty replica's log after its first state. Any term and vote that it has still stand.
func (r *Replica) begin(state *apply.Shard, campaign bool) {
	r.adopt(state)
	r.checkpoints.untold = true
	r.raft.Restore(r.meta.Applied, r.meta.Config)
	if campaign && r.raft.Status().Leader.Node == 0 {
		r.raft.Campaign()
	}
}
