package group

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
)

// placeRightHalf adds the right half of a split to the write that stores the left. No key moves, because
// stored keys do not name their shard.
func (r *Replica) placeRightHalf(state *apply.Shard, then *structuralChange, write *job.Change) {
	d := state.Meta().Descriptor
	right := r.env.Host.MakeRoom(d, r.self)
	if right == nil {
		r.debug(event.RightHalfGone, "right", d.Group)
		write.Removal = &job.Removal{Group: d.Group, Next: r.self.Replica + 1, Space: d.Space.ID, Span: d.Span}
		return
	}
	if right.Status().Term > 0 {
		r.debug(event.RightHalfKeepsTerm, "right", d.Group)
	}
	right.checkpoints.saving = write
	then.born, then.state = right, state
	write.Checkpoints = append(write.Checkpoints, state.Checkpoint())
}

// splitsFirst has a replica apply a split that its log holds, before it takes a snapshot that would skip
// it. The replica may be one of the majority that committed the split, and so one of the right half's only
// copies. Only the latest split matters, since the next does not begin until a majority has the right half.
func (r *Replica) splitsFirst(offer Offer) bool {
	split := offer.Meta.LastSplit
	if r.life.stage != active || split.Index <= r.meta.Applied.Index || !r.raft.CatchUpTo(split) {
		return false
	}
	r.debug(event.SnapshotAwaitsSplit)
	return true
}

// rightHalfIsFrail reports whether the next shard has yet to commit anything, as after a split. This may
// then be the only live node that has it. A member that is sent the log makes a second copy, but one that
// is sent a snapshot skips the split and drops those keys.
func (r *Replica) rightHalfIsFrail() bool {
	next := r.rightNeighbour()
	return next != nil && next.raft.Status().Commit <= base.InitialIndex
}

// rightNeighbour returns this node's replica of the shard that starts where this one ends, or nil.
func (r *Replica) rightNeighbour() *Replica {
	next := r.meta.Descriptor
	next.Span = base.Span{Start: next.Span.End, End: next.Span.End.Next()}
	if found := r.env.Host.Overlapping(next); next.Span.Start != "" && len(found) > 0 {
		return found[0]
	}
	return nil
}
