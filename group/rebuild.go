package group

import (
	"cmp"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
)

// A rebuild is a verdict that an operator asks for. From its entry on, whichever replica leads sends a
// snapshot to each replica that was divergent by then. The snapshot replaces the state and leaves the log,
// so the replica breaks no promise, and it votes and appends throughout.

// rebuild is the operator's request that a leader has taken up.
type rebuild struct {
	id uint64
	// keeps is set if the leader's state is the one to keep.
	keeps bool
	// index is the verdict's entry, once it is proposed.
	index base.Index
}

// Rebuild takes the next step towards a verdict that has the divergent replicas rebuilt. If keep is not
// zero, all but the replica on that node are. It returns the verdict's entry once that has committed.
// Until then it refuses as Busy or NotLeader, and the caller asks again with the same id.
func (r *Replica) Rebuild(id uint64, keep base.NodeID) (base.Index, *refusal.Error) {
	r.noticeLeadership()
	busy := refusal.New(refusal.Busy, "shard %d is in the middle of a change, or cannot commit: see `shardctl replicas %[1]d`", r.group)
	switch {
	case !r.life.hasState():
		return 0, r.whyAbsent()
	case keep == r.env.Node && r.meta.Divergent():
		return 0, cmp.Or(r.appeal(), busy)
	case r.seen.Role != raft.Leader:
		return 0, r.notLeader()
	}
	r.wake()
	taken := &r.leader.rebuild
	if taken.id != id {
		*taken = rebuild{id: id, keeps: keep == r.env.Node}
	}
	switch to, _ := r.raft.Config().On(keep); {
	case taken.index != 0 && taken.index <= r.meta.Applied.Index:
		return taken.index, nil
	case taken.index != 0:
	case r.life.parked():
		return 0, r.whyParked()
	case keep == 0 && r.meta.Disputed():
		return 0, refusal.New(refusal.Conflict, "no majority of shard %d agrees: name the node whose state to keep, with --from", r.group)
	case keep == 0 || taken.keeps:
		if r.seen.Established {
			taken.index = r.proposeVerdict(r.asLeader().Rebuild(taken.keeps))
		}
	case !r.members.canLead(to):
		return 0, refusal.New(refusal.Busy, "the replica of shard %d that is to be kept cannot lead: see `shardctl replicas %[1]d`", r.group)
	case r.env.Ticks >= r.leader.restUntil:
		// Only the kept replica will campaign after the verdict, so it must be sure to have that entry.
		r.transfer(to)
	}
	return 0, busy
}

// appeal lets a divergent replica apply and campaign again, if the shard has lost the replicas that it
// would be rebuilt from. It takes no calls until the next verdict. appeal returns why that cannot be, or nil.
func (r *Replica) appeal() *refusal.Error {
	if leader := r.seen.Leader; leader.Node != 0 && leader.Node != r.env.Node && r.members.Live(leader) {
		return refusal.New(refusal.Conflict, "the replica of shard %d on node %s is parked as the odd one: keep one that is not", r.group, r.env.Name)
	}
	if problem := r.judgeBuild(); problem != "" {
		return refusal.New(refusal.Conflict, "the replica of shard %d on node %s cannot be kept: %s", r.group, r.env.Name, problem)
	}
	if r.life.idle() {
		r.debug(event.DivergentAppeals)
		r.life.shard.Appeal()
		r.meta = r.life.shard.Meta()
		r.resume()
	}
	return nil
}

// mayShare reports whether the stored state may be sent to another replica. A copy of a disputed state
// would count as a second opinion, and so would one made while a difference awaits its verdict.
func (r *Replica) mayShare() bool {
	taken := r.leader.rebuild
	chosen := taken.keeps && (taken.index == 0 || taken.index > r.meta.Applied.Index)
	return r.checkpoints.saved.Divergence == nil && !r.leader.poll.Inquiring(&r.meta) || chosen
}

// wantsCopy reports whether the offer is to replace a divergent state, at an entry that the log holds.
// An offer from beyond the log is a snapshot like any other.
func (r *Replica) wantsCopy(offer Offer) bool {
	return r.meta.Divergent() && offer.Meta.Divergence == nil && offer.Meta.Rebuilt >= r.meta.Applied.Index &&
		r.raft.Status().Term == offer.Term && r.raft.MayApply(offer.Meta.Applied.Index)
}
