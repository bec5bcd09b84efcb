package group

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// The left leader drives a merge, so that a frozen shard never waits for the controller:
//
//	begin (left log) → freeze (right log) → every right replica says so → commit (left log)
//	                 ↘ abort (left log) → thaw (right log) → finish (left log)

// mergeTimeouts is how many election timeouts a leader lets the right shard stay frozen.
const mergeTimeouts = 2

// drive is a left leader's progress with one phase of an attempt.
type drive struct {
	attempt base.OpID
	phase   pb.Merging_Phase
	// since is the tick when this leader took the phase up, and asked that of its last request.
	since, asked int
	done         []base.NodeID
}

// ask is what a left leader waits to hear from this right replica.
type ask struct {
	from    base.NodeID
	step    pb.MergeStep_Step
	attempt apply.Attempt
}

func mergeStep(step pb.MergeStep_Step, a apply.Attempt) *pb.MergeStep {
	return &pb.MergeStep{Step: step, Merge: a.Proto()}
}

func (r *Replica) proposeMergeStep(step pb.MergeStep_Step, a apply.Attempt) {
	if !r.seen.Established || !r.meta.Takes(step, a) {
		return
	}
	if index := r.proposeStructural(&pb.Structural{Change: &pb.Structural_Merge{Merge: mergeStep(step, a)}}); index != 0 {
		r.debug("proposed merge "+step.String(), "attempt", a.ID)
		if step == pb.MergeStep_STEP_BEGIN {
			r.steering.begun = index
		}
	}
}

// deciding reports whether a left leader is between begin and its decision. Commands wait meanwhile:
// one that parked the shard there would leave the right one frozen.
func (r *Replica) deciding() bool {
	return r.steering.begun > r.meta.Applied.Index || r.meta.Phase == pb.Merging_PHASE_BEGUN
}

// obeyMerge begins only while every replica holds state. One that did not could later be given state
// from before the commit, on a node that had meanwhile deleted the right replica.
func (r *Replica) obeyMerge(order *pb.MergeStep) {
	lacking := slices.ContainsFunc(r.meta.Config.Voters, func(m base.Member) bool { return !r.caughtUp(m) })
	if step := order.GetStep(); step == pb.MergeStep_STEP_ABORT || step == pb.MergeStep_STEP_BEGIN && !lacking {
		r.proposeMergeStep(step, apply.AttemptOf(order.GetMerge()))
	}
}

// driveMerge takes the left leader's next step.
func (r *Replica) driveMerge() {
	m, d := &r.meta, &r.steering.drive
	if d.attempt != m.Attempt.ID || d.phase != m.Phase {
		*d = drive{attempt: m.Attempt.ID, phase: m.Phase, since: r.env.Ticks, asked: -1}
	}
	dead := func(voter base.Member) bool { return !r.live(voter.Node) }
	switch {
	case m.Phase == pb.Merging_PHASE_ABORTED && len(d.done) > 0:
		r.proposeMergeStep(pb.MergeStep_STEP_FINISH, m.Attempt)
	case m.Phase == pb.Merging_PHASE_ABORTED:
		r.askRight(pb.MergeStep_STEP_THAW)
	case len(d.done) == len(m.Config.Voters):
		r.proposeMergeStep(pb.MergeStep_STEP_COMMIT, m.Attempt)
	case r.env.Ticks-d.since > mergeTimeouts*r.env.ElectionTicks || slices.ContainsFunc(m.Config.Voters, dead):
		r.proposeMergeStep(pb.MergeStep_STEP_ABORT, m.Attempt)
	default:
		r.askRight(pb.MergeStep_STEP_FREEZE)
	}
}

// askRight asks the right replicas, which are on this shard's nodes, once a tick.
func (r *Replica) askRight(step pb.MergeStep_Step) {
	if d := &r.steering.drive; d.asked != r.env.Ticks {
		d.asked = r.env.Ticks
		note := &pb.Note{Body: &pb.Note_MergeAsk{MergeAsk: mergeStep(step, r.meta.Attempt)}}
		for _, m := range r.meta.Config.Voters {
			r.tell(m.Node, note)
		}
	}
}

// MergeAsked takes a left leader's request to freeze or thaw. A thaw is asked only once the left log
// has committed the abort.
func (r *Replica) MergeAsked(from base.NodeID, note *pb.MergeStep) {
	if step := note.GetStep(); step == pb.MergeStep_STEP_FREEZE || step == pb.MergeStep_STEP_THAW {
		r.asked = &ask{from, step, apply.AttemptOf(note.GetMerge())}
		r.stir()
	}
}

// answerAsk answers once the step is durable here, which is when it shows.
func (r *Replica) answerAsk() {
	a, m := r.asked, &r.meta
	switch {
	case a == nil || r.shard == nil:
	case a.step == pb.MergeStep_STEP_FREEZE && m.Frozen() && r.holdsUpMerge():
	case a.step == pb.MergeStep_STEP_FREEZE && m.Frozen() && m.Attempt == a.attempt,
		a.step == pb.MergeStep_STEP_THAW && m.MergesOver >= a.attempt.ID:
		r.tell(a.from, &pb.Note{Body: &pb.Note_MergeDone{MergeDone: mergeStep(a.step, a.attempt)}})
		r.asked = nil
	case a.attempt.ID <= m.MergesOver:
		r.asked = nil
	default:
		r.proposeMergeStep(a.step, a.attempt)
	}
}

// MergeAnswered takes a right replica's answer.
func (r *Replica) MergeAnswered(from base.NodeID, note *pb.MergeStep) {
	d, awaited := &r.steering.drive, pb.MergeStep_STEP_FREEZE
	if d.phase == pb.Merging_PHASE_ABORTED {
		awaited = pb.MergeStep_STEP_THAW
	}
	_, member := r.meta.Config.On(from)
	if member && note.GetStep() == awaited && base.OpID(note.GetMerge().GetAttempt()) == d.attempt && !slices.Contains(d.done, from) {
		d.done = append(d.done, from)
	}
}

// applyMergeStep returns the change to save, or nil if the entry cannot be applied yet.
func (r *Replica) applyMergeStep(entry raft.Entry, step *pb.MergeStep) *job.Change {
	attempt := apply.AttemptOf(step.GetMerge())
	if step.GetStep() != pb.MergeStep_STEP_COMMIT || !r.meta.Takes(step.GetStep(), attempt) {
		r.shard.MergeStep(entry, step.GetStep(), attempt)
		return r.structuralChange(structural{})
	}
	right := r.neighbour()
	if right == nil || !right.meta.Frozen() || right.meta.Attempt != attempt || right.removal != nil {
		r.park(fmt.Sprintf("entry %d absorbs shard %d, which is not frozen on this node", entry.Index, attempt.Right.Group))
		return nil
	}
	if !right.quiet() {
		return nil
	}
	r.debug("merged", "right", right.group)
	r.shard.Absorb(entry, right.shard)
	change := r.structuralChange(structural{absorbed: []*Replica{right}})
	change.Removal = right.surrender()
	return change
}

// neighbour returns this node's replica of the shard that starts where this one ends, or nil.
func (r *Replica) neighbour() *Replica {
	next := r.meta.Descriptor
	next.Span = base.Span{Start: next.Span.End, End: next.Span.End.Next()}
	if found := r.env.Host.Overlapping(next); next.Span.Start != "" && len(found) > 0 {
		return found[0]
	}
	return nil
}

// quiet reports whether no job concerns the replica's state.
func (r *Replica) quiet() bool { return r.idle() && r.storage.saving == nil }

// surrender ends a quiet replica whose keys another is taking over, in a write of that other's. It may
// never get another Flush, so it gives up its shares of the node's budgets here.
func (r *Replica) surrender() *job.Removal {
	r.Remove(GroupEnded)
	r.storage.saving = &job.Change{}
	r.setDirtyBytes(0)
	r.setRecalledBytes(0)
	r.accountBacklog()
	return r.removal
}

// AbsorbedBy reports whether d proves that its shard has merged this one away. A shard owns its first
// position all its life, so a later owner of that position means that it has ended.
func (r *Replica) AbsorbedBy(d base.Descriptor) bool {
	return r.meta.Frozen() && r.meta.Attempt.Left.Group == d.Group && d.Epoch > r.meta.Epoch && d.Span.Contains(r.meta.Span.Start)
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
	return r.shard != nil && r.meta.MergesOver < right.meta.Attempt.ID
}
