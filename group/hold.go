package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// This is a replica's part in a cut, which package cut describes. The host asks again and again until it has an answer.

// Leads reports whether the replica leads its shard.
func (r *Replica) Leads() bool { return !r.life.removed() && r.raft.Status().Role == raft.Leader }

// Busy reports whether the shard has had a request of late, and so would feel a hold.
func (r *Replica) Busy() bool {
	return !r.idleFor(max(r.env.SleepTicks, r.env.ElectionTicks)) || r.HasQueued()
}

// CheckpointSoon has all that the replica has applied stored, so that a hold has less to store. It returns the index
// for Stored.
func (r *Replica) CheckpointSoon() base.Index {
	if r.checkpoints.dueAt != 0 {
		r.checkpoints.dueAt = max(1, r.env.Ticks)
	}
	return r.meta.Applied.Index
}

// Stored reports whether the state DB has the entries up to index, or is not going to get them soon.
func (r *Replica) Stored(index base.Index) bool {
	return r.checkpoints.saved.Applied.Index >= index || r.life.stage != active
}

// CutShard describes the shard for a cut's coordinator, with no hold.
func (r *Replica) CutShard() *pb.CutShard {
	m := &r.meta
	return &pb.CutShard{Shard: uint64(r.group), Space: uint64(m.Space.ID), Start: []byte(m.Span.Start), End: []byte(m.Span.End)}
}

// CouldHold reports whether a leader would take a new hold now.
func (r *Replica) CouldHold() bool {
	return r.meta.TakesHolds() && !r.meta.Disputed() && !r.life.parked()
}

// standsStill reports whether a leader must keep commands out of its log for a hold.
func (r *Replica) standsStill() bool {
	return r.meta.Held() || r.leader.holdStep > r.meta.Applied.Index
}

// Hold has a leader propose a hold. It describes the shard once that is durable here, and returns nil until then.
func (r *Replica) Hold(cut base.CutID) *pb.CutShard {
	r.noticeLeadership()
	m := &r.meta
	if !m.Held() || m.Hold.Cut != cut {
		if m.CanHold(cut) && r.CouldHold() {
			r.proposeHoldStep(&pb.Structural{Change: &pb.Structural_Hold{Hold: &pb.Hold{Cut: uint64(cut)}}})
		}
		return nil
	}
	if !r.life.idle() || r.life.shard.LacksAgenda(r.seen.Term) || r.life.shard.Meta().Hold != m.Hold {
		return nil
	}
	shard := r.CutShard()
	shard.Index = uint64(m.Hold.Index)
	shard.Committed, shard.Homes = r.life.shard.Decisions()
	for _, member := range m.Config.Members() {
		shard.Nodes = append(shard.Nodes, uint64(member.Node))
	}
	return shard
}

// ReleaseHold has a leader propose a release. It describes the shard once that has found the hold in force, and
// returns nil until then. lost is set if it never will.
func (r *Replica) ReleaseHold(cut base.CutID) (_ *pb.CutShard, lost bool) {
	r.noticeLeadership()
	switch hold := r.meta.Hold; {
	case hold.Cut != cut:
		return nil, r.seen.Established && r.leader.holdStep <= r.meta.Applied.Index
	case hold.Released:
		return &pb.CutShard{Shard: uint64(r.group), Index: uint64(hold.Index)}, false
	default:
		r.proposeRelease(false)
		return nil, false
	}
}

// tickHold ends a hold whose coordinator has gone quiet.
func (r *Replica) tickHold() {
	if r.meta.Held() && !r.env.Host.Cutting(r.meta.Hold.Cut) && r.proposeRelease(true) {
		r.debug(event.HoldLapsed)
	}
}

func (r *Replica) proposeRelease(lapsed bool) bool {
	release := &pb.Release{Cut: uint64(r.meta.Hold.Cut), Lapsed: lapsed}
	return r.proposeHoldStep(&pb.Structural{Change: &pb.Structural_Release{Release: release}})
}

// proposeHoldStep reports whether it has proposed the entry. It proposes none while the last is on its way.
func (r *Replica) proposeHoldStep(change *pb.Structural) bool {
	if !r.seen.Established || r.leader.holdStep > r.meta.Applied.Index {
		return false
	}
	r.raft.Wake()
	r.leader.holdStep = r.proposeStructural(change)
	return r.leader.holdStep != 0
}
