package group

import (
	"math"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// A rebuild is a verdict that an operator asks for. From its entry on, whichever replica leads sends
// a snapshot to each that was parked as odd by then. That replaces the state and leaves the log, so
// the replica breaks no promise, and votes and appends throughout.

// rebuild is the operator's request that a leader has taken up.
type rebuild struct {
	id uint64
	// keeps is set if the leader's state is the one to keep.
	keeps bool
	// index is the verdict's entry, once it is proposed.
	index base.Index
}

// Rebuild takes the next step towards a verdict that has the odd replicas rebuilt or, if keep is not
// zero, all but the one on that node. It returns the entry once that has committed. Until then it
// refuses as Busy or NotLeader, and the caller asks again with the same id.
func (r *Replica) Rebuild(id uint64, keep base.NodeID) (base.Index, *refusal.Error) {
	r.noticeLeadership()
	busy := refusal.New(refusal.Busy, "shard %d is in the middle of a change, or cannot commit: see `shardctl replicas %[1]d`", r.group)
	switch {
	case r.shard == nil:
		return 0, r.absent()
	case keep == r.env.Node && r.meta.Odd():
		return 0, r.appeal(busy)
	case r.seen.Role != raft.Leader:
		return 0, r.notLeader()
	}
	r.stir()
	taken := &r.steering.rebuild
	if taken.id != id {
		*taken = rebuild{id: id, keeps: keep == r.env.Node}
	}
	switch to, _ := r.raft.Config().On(keep); {
	case taken.index != 0 && taken.index <= r.meta.Applied.Index:
		return taken.index, nil
	case taken.index != 0:
	case r.parked != "":
		return 0, r.whyParked()
	case keep == 0 && r.meta.Disputed():
		return 0, refusal.New(refusal.Conflict, "no majority of shard %d agrees: name the node whose state to keep, with --from", r.group)
	case keep == 0 || taken.keeps:
		if r.seen.Established {
			taken.index = r.proposeVerdict(r.rebuildVerdict(taken.keeps))
		}
	case !r.canLead(to):
		return 0, refusal.New(refusal.Busy, "the replica of shard %d that is to be kept cannot lead: see `shardctl replicas %[1]d`", r.group)
	case r.env.Ticks >= r.steering.restUntil:
		// Only the kept replica will campaign after the verdict, so it must be sure to have that entry.
		r.transfer(to)
	}
	return 0, busy
}

func (r *Replica) rebuildVerdict(all bool) *pb.Verdict {
	verdict := &pb.Verdict{Rebuild: true}
	discarded := &sharddpb.Divergence{Origin: sharddpb.Divergence_ORIGIN_OPERATOR, Leader: r.env.Name}
	for _, m := range r.raft.Config().Members() {
		if all && m != r.self {
			verdict.Odd = append(verdict.Odd, &pb.Verdict_Odd{Replica: uint64(m.Replica), Divergence: discarded})
		}
	}
	return verdict
}

// appeal lets an odd replica apply and campaign again, if the shard has lost the replicas that it
// would be rebuilt from. It takes no calls until the next verdict.
func (r *Replica) appeal(busy *refusal.Error) *refusal.Error {
	if leader := r.seen.Leader.Node; leader != 0 && leader != r.env.Node && r.live(leader) {
		return refusal.New(refusal.Conflict, "the replica of shard %d on node %s is parked as the odd one: keep one that is not", r.group, r.env.Name)
	}
	if why := r.unfit(); why != "" {
		return refusal.New(refusal.Conflict, "the replica of shard %d on node %s cannot be kept: %s", r.group, r.env.Name, why)
	}
	if r.idle() {
		r.debug("odd replica appeals")
		r.shard.Appeal()
		r.meta = r.shard.Meta()
		r.unpark()
	}
	return busy
}

// mayShare reports whether the stored state may be sent to another replica. A copy of a disputed one
// would count as a second opinion, and so would one made while a difference awaits its verdict.
func (r *Replica) mayShare() bool {
	taken := r.steering.rebuild
	chosen := taken.keeps && (taken.index == 0 || taken.index > r.meta.Applied.Index)
	return r.storage.saved.Divergence == nil && !r.inquiring() || chosen
}

func (r *Replica) owedCopy(w *respondent) bool {
	return w.oddAt != 0 && w.oddAt <= r.meta.Rebuilt && r.meta.Divergence == nil && r.live(w.Node)
}

func (r *Replica) sendCopies() {
	for _, w := range those(r.respondents(), r.owedCopy) {
		if r.env.Ticks >= w.copyAt {
			w.copyAt = math.MaxInt
			r.env.Out.Snapshots = append(r.env.Out.Snapshots, SnapshotWanted{r, w.Member, r.seen.Term})
		}
	}
}

// copySent gives a replica time to install, and has it asked again how it stands.
func (r *Replica) copySent(to base.Member) {
	if w := r.steering.poll.find(to); w != nil && w.oddAt != 0 {
		w.copyAt, w.index, w.parked = r.env.Ticks+r.env.ElectionTicks, 0, false
	}
}

// wantsCopy reports whether the offer is to replace an odd state, at an entry that the log holds.
// One that is beyond the log is a snapshot like any other.
func (r *Replica) wantsCopy(offer Offer) bool {
	return r.meta.Odd() && offer.Meta.Divergence == nil && offer.Meta.Rebuilt >= r.meta.Applied.Index &&
		r.raft.Status().Term == offer.Term && r.raft.MayApply(offer.Meta.Applied.Index)
}

// rebuilt follows the install of a copy. The entries that it stands for are never applied here.
func (r *Replica) rebuilt() {
	r.env.Logger.Info("replica rebuilt", "shard", r.group, "index", r.meta.Applied.Index)
	r.raft.Applied(r.meta.Applied.Index)
	r.raft.Evict(r.env.CacheBytes)
}
