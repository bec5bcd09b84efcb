package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

func (r *Replica) obeySplit(split *pb.Split) {
	if r.meta.CanSplit(split) && r.parked == "" {
		r.proposeStructural(&pb.Structural{Change: &pb.Structural_Split{Split: split}})
	}
}

// applySplit makes the right half in place. No key moves, since stored keys do not name their shard.
func (r *Replica) applySplit(entry raft.Entry, split *pb.Split) *job.Change {
	state := r.shard.Split(entry, split)
	change := r.structuralChange(structural{})
	if state == nil {
		return change
	}
	d := state.Meta().Descriptor
	right := r.env.Host.MakeRoom(d, r.self)
	if right == nil {
		r.debug("split's right half is already gone", "right", d.Group)
		change.Removal = &job.Removal{Group: d.Group, Next: r.self.Replica + 1, Space: d.Space.ID, Span: d.Span}
		return change
	}
	if right.Status().Term > 0 {
		r.debug("split's right half keeps its term", "right", d.Group)
	}
	right.storage.saving = change
	*r.storage.structural = structural{born: right, state: state}
	change.Checkpoints = append(change.Checkpoints, state.Checkpoint())
	return change
}

// splitsFirst has a replica apply a split that its log holds, before it takes a snapshot that would skip
// it. It may be one of the majority that committed the split, and so one of the right half's only copies.
//
// Only the latest split matters, since the next does not begin until a majority has the right half.
func (r *Replica) splitsFirst(offer Offer) bool {
	split := offer.Meta.LastSplit
	if r.shard == nil || r.parked != "" || split.Index <= r.meta.Applied.Index || !r.raft.CatchUpTo(split) {
		return false
	}
	r.debug("snapshot waits for a split")
	return true
}

// rightHalfIsFrail reports whether the next shard has yet to commit anything, as after a split. This
// may then be the only live node that has it. A member that is sent a snapshot skips the split and drops
// those keys, where one that is sent the log makes a second copy.
func (r *Replica) rightHalfIsFrail() bool {
	next := r.neighbour()
	return next != nil && next.raft.Status().Commit <= base.InitialIndex
}
