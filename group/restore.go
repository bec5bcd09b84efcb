package group

import (
	"fmt"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/schema"
)

// EncodedLoad is a batch of a backup, together with its entry, which was encoded off the loop.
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
func (r *Replica) Closed() bool { return !r.life.hasState() || r.meta.Loading.Closed }

func (r *Replica) whyClosed() *refusal.Error {
	switch {
	case !r.life.hasState():
		return r.whyAbsent()
	case r.seen.Role != raft.Leader:
		// This follower may be cut off, and the shard may have opened long ago.
		return r.notLeader()
	default:
		return refusal.New(refusal.Busy, "shard %d is being restored", r.group)
	}
}

// Fill takes a load towards being stored, and returns nil once it is. Busy means to call again. A load is a
// structural entry, so the core takes one at a time, and one that is out of turn has no effect.
func (r *Replica) Fill(l EncodedLoad) *refusal.Error {
	r.noticeLeadership()
	switch at, unfit := r.meta.Loading, r.whyUnfitFor(l.load); {
	case !r.life.hasState():
		return r.whyAbsent()
	case l.load.GetSequence() < at.Loads:
		return nil
	case !at.Closed || at.Whole:
		return refusal.New(refusal.ConditionFailed, "shard %d is whole, and takes no more loads", r.group)
	case r.life.parked():
		return r.whyParked()
	case r.seen.Role != raft.Leader:
		return r.notLeader()
	case r.noRoom != nil:
		return r.noRoom
	case unfit != nil:
		return unfit
	case !r.seen.Established:
	case !at.Takes(l.load):
		return refusal.New(refusal.Unavailable, "shard %d has stored %d loads on node %s, so load %d is not the next",
			r.group, at.Loads, r.env.Name, l.load.GetSequence())
	default:
		r.wake()
		_, _ = r.raft.Propose(raft.EntryStructural, l.entry) // The core refuses it while the last one is on its way.
	}
	return refusal.New(refusal.Busy, "shard %d has not stored load %d yet", r.group, l.load.GetSequence())
}

// whyUnfitFor refuses a load whose schemas the shard could not keep, or that would park this replica. The controller
// has checked the same, but only against its own node's build.
func (r *Replica) whyUnfitFor(load *pb.Load) *refusal.Error {
	name, saved := r.meta.Space.Machine, schema.Record(load.GetSchemas())
	if saved == "" || r.env.Machines[name] == nil {
		return nil
	}
	if !r.meta.RunsOnce() {
		return refusal.New(refusal.Conflict, "shard %d cannot keep a schema: that takes a keyed machine and cluster version 2", r.group)
	}
	build := r.env.Machines[name].Schema()
	if err := saved.Check(build); err != nil {
		return refusal.New(refusal.Conflict, "the build of node %s is %s", r.env.Name, schema.Refusal(name, build, err))
	}
	return nil
}
