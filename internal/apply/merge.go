package apply

import (
	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// Attempt is one try at merging two neighbours.
type Attempt struct {
	ID          base.OpID
	Left, Right Side
}

// Side identifies one of the two shards, with the epoch and the configuration that it had when the attempt was
// planned.
type Side struct {
	Group  base.GroupID
	Epoch  base.Epoch
	Config base.Index
}

// AttemptOf is the inverse of Proto.
func AttemptOf(p *pb.Merge) Attempt {
	side := func(p *pb.Merge_Side) Side {
		return Side{base.GroupID(p.GetShard()), base.Epoch(p.GetEpoch()), base.Index(p.GetConfigIndex())}
	}
	return Attempt{base.OpID(p.GetAttempt()), side(p.GetLeft()), side(p.GetRight())}
}

// Proto returns the form that is stored and sent.
func (a Attempt) Proto() *pb.Merge {
	side := func(s Side) *pb.Merge_Side {
		return &pb.Merge_Side{Shard: uint64(s.Group), Epoch: uint64(s.Epoch), ConfigIndex: uint64(s.Config)}
	}
	return &pb.Merge{Attempt: uint64(a.ID), Left: side(a.Left), Right: side(a.Right)}
}

// Merging reports whether the shard is part of an attempt, and so takes no other structural change.
func (m Meta) Merging() bool { return m.Phase != pb.Merging_PHASE_UNSPECIFIED }

// Frozen reports whether the shard is the right half of a merge attempt. It then serves no key, and nothing that a
// merge takes from it changes, so every replica of the left half absorbs the same state.
func (m Meta) Frozen() bool { return m.Phase == pb.Merging_PHASE_FROZEN }

// Takes reports whether a step of an attempt would have an effect on the shard. One that comes late
// or twice has none.
func (m Meta) Takes(step pb.MergeStep_Step, a Attempt) bool {
	fresh := !m.Merging() && a.ID > m.MergesOver
	in := func(phase pb.Merging_Phase) bool { return m.Phase == phase && m.Attempt.ID == a.ID }
	now := Side{m.Group, m.Epoch, m.Config.Index}
	switch step {
	case pb.MergeStep_STEP_BEGIN:
		return fresh && a.Left == now && m.Config.Settled() && !m.Held()
	case pb.MergeStep_STEP_FREEZE:
		return fresh && a.Right == now && m.Config.Settled() && !m.Held()
	case pb.MergeStep_STEP_COMMIT:
		return in(pb.Merging_PHASE_BEGUN)
	case pb.MergeStep_STEP_ABORT:
		return fresh || in(pb.Merging_PHASE_BEGUN)
	case pb.MergeStep_STEP_THAW:
		return fresh || in(pb.Merging_PHASE_FROZEN)
	case pb.MergeStep_STEP_FINISH:
		return in(pb.Merging_PHASE_ABORTED)
	default:
		return false
	}
}

// mergeStep applies the entry of one step of a merge. A commit that takes effect must go to absorb instead.
func (s *Shard) mergeStep(step pb.MergeStep_Step, a Attempt) {
	switch m := &s.meta; {
	case !m.Takes(step, a):
	case step == pb.MergeStep_STEP_BEGIN:
		m.Phase, m.Attempt = pb.Merging_PHASE_BEGUN, a
	case step == pb.MergeStep_STEP_FREEZE:
		m.Phase, m.Attempt = pb.Merging_PHASE_FROZEN, a
	case step == pb.MergeStep_STEP_ABORT && m.Merging():
		m.Phase = pb.Merging_PHASE_ABORTED
	default:
		m.endAttempt(a)
	}
}

func (m *Meta) endAttempt(a Attempt) {
	m.Phase, m.Attempt, m.MergesOver = pb.Merging_PHASE_UNSPECIFIED, Attempt{}, a.ID
}

// absorb applies a merge's commit, which extends the shard over its right neighbour. That neighbour is frozen, so
// all its keys are in the state DB already and none has to move.
func (s *Shard) absorb(right *Shard) {
	m, other := &s.meta, right.meta
	m.endAttempt(m.Attempt)
	var expired []changes.Expired
	m.Changes, expired = changes.Merge(m.side(), other.side())
	s.tail.Drop(expired)
	m.Span.End = other.Span.End
	m.Generation = max(m.Generation, other.Generation)
	m.Epoch = max(m.Epoch, other.Epoch) + 1
	m.Digest = m.Digest.with(uint64(other.Digest.with(uint64(other.Group))))
	m.Revision = max(m.Revision, other.Revision)
	s.tail.StartAfter(m.Revision)
	m.Version = max(m.Version, other.Version)
	m.Format = max(m.Format, other.Format)
	m.Ahead = max(m.Ahead, other.Ahead)
	if !other.Blank {
		m.takeInKeys(other.Schema)
	}
	m.Sealed = m.Sealed || other.Sealed
	s.timers = nil
	s.dropAgenda()
	// If the span was this shard's before a split, another shard has written there since.
	s.DropGaps()
	if m.NextTimer == 0 || other.NextTimer != 0 && other.NextTimer < m.NextTimer {
		m.NextTimer = other.NextTimer
	}
	s.records.unite(&right.records, other.Group)
	m.Horizon = s.records.expire(max(m.Horizon, other.Horizon))
	m.Time = max(m.Time, other.Time)
	m.followHorizon()
}
