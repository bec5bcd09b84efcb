package group

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// mergeAsk is a left leader's request to this replica of the right shard.
type mergeAsk struct {
	from    base.NodeID
	step    pb.MergeStep_Step
	attempt apply.Attempt
}

func mergeStep(step pb.MergeStep_Step, a apply.Attempt) *pb.MergeStep {
	return &pb.MergeStep{Step: step, Merge: a.Proto()}
}

// isForRight reports whether a step belongs in the right shard's log.
func isForRight(step pb.MergeStep_Step) bool {
	return step == pb.MergeStep_STEP_FREEZE || step == pb.MergeStep_STEP_THAW
}

func (r *Replica) proposeMergeStep(step pb.MergeStep_Step, a apply.Attempt) {
	if !r.seen.Established || !r.meta.Takes(step, a) {
		return
	}
	index := r.proposeStructural(&pb.Structural{Change: &pb.Structural_Merge{Merge: mergeStep(step, a)}})
	if index == 0 {
		return
	}
	r.debug(event.MergeProposed(step), "attempt", a.ID)
	if step == pb.MergeStep_STEP_BEGIN {
		r.leader.merge.begun = index
	}
}

// obeyMerge begins a merge only while every replica holds state. One that did not could later be given
// state from before the commit, on a node that had meanwhile deleted its replica of the right shard.
func (r *Replica) obeyMerge(order *pb.MergeStep) {
	lacking := slices.ContainsFunc(r.meta.Config.Voters, func(m base.Member) bool { return !r.members.caughtUp(m) })
	if step := order.GetStep(); step == pb.MergeStep_STEP_ABORT || step == pb.MergeStep_STEP_BEGIN && !lacking {
		r.proposeMergeStep(step, apply.AttemptOf(order.GetMerge()))
	}
}

// driveMerge takes the left leader's next step. The right replicas are on the same nodes as the left.
func (r *Replica) driveMerge() {
	voters := r.meta.Config.Voters
	step := r.leader.merge.next(&r.meta, r.env.Ticks, mergeTimeouts*r.env.ElectionTicks, r.members.anyDown(voters))
	if !isForRight(step) {
		r.proposeMergeStep(step, r.meta.Attempt)
		return
	}
	note := &pb.Note{Body: &pb.Note_MergeAsk{MergeAsk: mergeStep(step, r.meta.Attempt)}}
	for _, m := range voters {
		r.env.Out.tell(m.Node, note)
	}
}

// MergeAsked takes a left leader's request to freeze or thaw. A thaw is asked only once the left log
// has committed the abort.
func (r *Replica) MergeAsked(from base.NodeID, note *pb.MergeStep) {
	if isForRight(note.GetStep()) {
		r.mergeAsk = &mergeAsk{from, note.GetStep(), apply.AttemptOf(note.GetMerge())}
		r.wake()
	}
}

// answerMergeAsk answers once the step is durable here. Until then a leader proposes it.
func (r *Replica) answerMergeAsk() {
	a, m := r.mergeAsk, &r.meta
	switch {
	case a == nil || !r.life.hasState():
	case a.step == pb.MergeStep_STEP_FREEZE && m.Frozen() && r.digestsHoldUpMerge():
	case a.step == pb.MergeStep_STEP_FREEZE && m.FrozenFor(a.attempt),
		a.step == pb.MergeStep_STEP_THAW && m.MergesOver >= a.attempt.ID:
		r.env.Out.tell(a.from, &pb.Note{Body: &pb.Note_MergeDone{MergeDone: mergeStep(a.step, a.attempt)}})
		r.mergeAsk = nil
	case a.attempt.ID <= m.MergesOver:
		r.mergeAsk = nil
	default:
		r.proposeMergeStep(a.step, a.attempt)
	}
}

// MergeAnswered takes a right replica's answer.
func (r *Replica) MergeAnswered(from base.NodeID, note *pb.MergeStep) {
	if _, member := r.meta.Config.On(from); member {
		r.leader.merge.take(from, note)
	}
}

// readyToAbsorb returns the right replica that a merge's commit absorbs, or nil if the entry must wait.
func (r *Replica) readyToAbsorb(commit raft.Entry, attempt apply.Attempt) *Replica {
	right := r.rightNeighbour()
	if right == nil || !right.meta.FrozenFor(attempt) || right.life.removed() {
		r.park(fmt.Sprintf("entry %d absorbs shard %d, which is not frozen on this node", commit.Index, attempt.Right.Group))
		return nil
	}
	if !right.quiet() || right.life.shard.HasAbsentRecords() {
		return nil
	}
	return right
}

// quiet reports whether no job concerns the replica's state.
func (r *Replica) quiet() bool { return r.life.idle() && r.checkpoints.saving == nil }

// surrender ends a quiet replica whose keys another is taking over, in a write of that other's. It may
// never get another Flush, so it gives up its shares of the node's budgets here.
func (r *Replica) surrender() *job.Removal {
	r.Remove(GroupEnded)
	r.checkpoints.saving = &job.Change{}
	r.memory.release(r.env)
	r.countBacklog()
	return r.life.removal
}

// AbsorbedBy reports whether d proves that its shard has merged this one away. A shard owns its first
// position all its life, so a later owner of that position means that it has ended.
func (r *Replica) AbsorbedBy(d base.Descriptor) bool {
	return r.meta.Frozen() && r.FrozenFor() == d.Group && d.Epoch > r.meta.Epoch && d.Span.Contains(r.meta.Span.Start)
}

// FrozenFor returns the shard that may absorb this one, or zero.
func (r *Replica) FrozenFor() base.GroupID {
	if !r.meta.Frozen() {
		return 0
	}
	return r.meta.Attempt.Left.Group
}

// Needs reports whether this replica may yet apply a commit that absorbs right.
func (r *Replica) Needs(right *Replica) bool {
	return r.life.hasState() && r.meta.MergesOver < right.meta.Attempt.ID
}
