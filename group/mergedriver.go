package group

import (
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// The left shard's leader drives a merge, so that a frozen shard never waits for the controller:
//
//	begin (left log) → freeze (right log) → every right replica says so → commit (left log)
//	                 ↘ abort (left log) → thaw (right log) → finish (left log)

// mergeTimeouts is how many election timeouts a leader lets the right shard stay frozen.
const mergeTimeouts = 2

// mergeDriver is a left leader's progress with one phase of one attempt to merge.
type mergeDriver struct {
	// begun is the entry with which this leader last began a merge.
	begun   base.Index
	attempt base.OpID
	phase   pb.Merging_Phase
	// since is the tick at which this leader took the phase up, and askedAt that of its last request.
	since, askedAt int
	// answered has the nodes whose right replicas have done what the phase asks of them.
	answered []base.NodeID
}

// deciding reports whether the leader is between the beginning of a merge and its decision. Commands wait
// meanwhile, because one that parked the shard there would leave the right shard frozen.
func (d *mergeDriver) deciding(m *apply.Meta) bool {
	return d.begun > m.Applied.Index || m.Phase == pb.Merging_PHASE_BEGUN
}

// next returns the step that a left shard in state m needs now. A freeze or a thaw is to be asked of the
// right replicas, at most once a tick, and any other step is to be proposed. The step is unspecified if
// there is nothing to do.
func (d *mergeDriver) next(m *apply.Meta, tick, patience int, voterDown bool) pb.MergeStep_Step {
	if d.attempt != m.Attempt.ID || d.phase != m.Phase {
		*d = mergeDriver{begun: d.begun, attempt: m.Attempt.ID, phase: m.Phase, since: tick, askedAt: -1}
	}
	aborted := m.Phase == pb.Merging_PHASE_ABORTED
	switch {
	case aborted && len(d.answered) > 0:
		return pb.MergeStep_STEP_FINISH
	case !aborted && len(d.answered) == len(m.Config.Voters):
		return pb.MergeStep_STEP_COMMIT
	case !aborted && (tick-d.since > patience || voterDown):
		return pb.MergeStep_STEP_ABORT
	case d.askedAt == tick:
		return pb.MergeStep_STEP_UNSPECIFIED
	default:
		d.askedAt = tick
		return d.awaited()
	}
}

// awaited returns the step that the right replicas must take in this phase.
func (d *mergeDriver) awaited() pb.MergeStep_Step {
	if d.phase == pb.Merging_PHASE_ABORTED {
		return pb.MergeStep_STEP_THAW
	}
	return pb.MergeStep_STEP_FREEZE
}

// take counts a right replica's answer, unless it is about another step or an earlier attempt.
func (d *mergeDriver) take(from base.NodeID, done *pb.MergeStep) {
	current := done.GetStep() == d.awaited() && base.OpID(done.GetMerge().GetAttempt()) == d.attempt
	if current && !slices.Contains(d.answered, from) {
		d.answered = append(d.answered, from)
	}
}
