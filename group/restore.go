package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
)

// EncodedLoad is a batch of a backup, with its entry made off the loop.
type EncodedLoad struct {
	load  *pb.Load
	entry []byte
}

// EncodeLoad takes a load whose batch has been checked.
func EncodeLoad(load *pb.Load) (EncodedLoad, error) {
	entry, err := (&pb.Structural{Change: &pb.Structural_Load{Load: load}}).MarshalVT()
	if err != nil {
		return EncodedLoad{}, fmt.Errorf("encode a load: %w", err)
	}
	return EncodedLoad{load, entry}, nil
}

// Closed reports whether the replica has no state, or belongs to a restore that has not opened it.
func (r *Replica) Closed() bool { return r.shard == nil || r.meta.Loading.Closed }

func (r *Replica) whyClosed() *refusal.Error {
	switch {
	case r.shard == nil:
		return r.absent()
	case r.seen.Role != raft.Leader:
		return r.notLeader() // it may be cut off, and the shard long since open
	}
	return refusal.New(refusal.Busy, "shard %d is being restored", r.group)
}

// carriesData reports whether an entry may add users' data. Until a shard is whole, a structural one is
// taken for a load.
func (r *Replica) carriesData(e raft.Entry) bool {
	return e.Kind == raft.EntryCommands || e.Kind == raft.EntryStructural && r.meta.Loading.Closed && !r.meta.Loading.Whole
}

// Fill takes a load towards being stored, and returns nil once it is. Busy means to call again. A load
// is a structural entry, so the core takes one at a time, and apply drops one that is out of turn.
func (r *Replica) Fill(l EncodedLoad) *refusal.Error {
	r.noticeLeadership()
	switch at := r.meta.Loading; {
	case r.shard == nil:
		return r.absent()
	case l.load.GetSequence() < at.Loads:
		return nil
	case !at.Closed || at.Whole:
		return refusal.New(refusal.ConditionFailed, "shard %d is whole, and takes no more loads", r.group)
	case r.parked != "":
		return r.whyParked()
	case r.seen.Role != raft.Leader:
		return r.notLeader()
	case r.noRoom != nil:
		return r.noRoom
	case !r.seen.Established:
	case !at.Takes(l.load):
		return refusal.New(refusal.Unavailable, "shard %d has stored %d loads on node %s, so load %d is not the next", r.group, at.Loads, r.env.Name, l.load.GetSequence())
	default:
		r.stir()
		_, _ = r.raft.Propose(raft.EntryStructural, l.entry) // Refused while the last one is on its way.
	}
	return refusal.New(refusal.Busy, "shard %d has not stored load %d yet", r.group, l.load.GetSequence())
}

func (r *Replica) obeyOpen() {
	if r.meta.Loading.Whole {
		r.proposeStructural(&pb.Structural{Change: &pb.Structural_Open{Open: &pb.Open{}}})
	}
}

func (r *Replica) applyLoad(entry raft.Entry, load *pb.Load) *job.Change {
	filling := r.shard.Fill(entry, load)
	change := r.structuralChange(structural{})
	change.Filling = filling
	return change
}
