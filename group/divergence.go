package group

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// When digests differ the leader proposes a verdict, which each replica stores with its state.
// Replicas outside the majority park. With no majority the shard is disputed: it takes no calls, but
// still elects and applies, so that a later verdict or an operator can end that through the log.

// inquiring reports whether a leader holds commands back until it can rule on a difference.
func (r *Replica) inquiring() bool { return r.steering.poll.deadline != 0 && !r.meta.Disputed() }

func (r *Replica) judge() {
	p, respondents := &r.steering.poll, r.respondents()
	differing := those(respondents, (*respondent).differs)
	if len(differing) == 0 && !r.meta.Disputed() {
		p.deadline = 0
		return
	}
	if p.deadline == 0 {
		p.deadline = r.env.Ticks + waitTimeouts*r.env.ElectionTicks
		r.askDigests()
	}
	if verdict := r.verdict(differing, r.env.Ticks >= p.deadline || !slices.ContainsFunc(respondents, r.awaited)); verdict != nil {
		r.proposeVerdict(verdict)
	}
}

// verdict returns nil if there is nothing to rule yet. final says that no more answers will come.
func (r *Replica) verdict(differing []*respondent, final bool) *pb.Verdict {
	if r.meta.Disputed() && !final {
		return nil
	}
	ours := &r.digests.trail
	against := func(odd []*respondent, right *apply.Trail) *pb.Verdict {
		verdict := &pb.Verdict{}
		for _, w := range odd {
			trail := w.trail
			if trail == nil {
				trail = ours
			}
			verdict.Odd = append(verdict.Odd, &pb.Verdict_Odd{Replica: uint64(w.Replica), Divergence: r.parting(trail, right)})
		}
		return verdict
	}
	if r.majorityHas(r.meta.Digest) {
		return against(differing, ours)
	}
	for _, right := range differing {
		if r.current(right) && r.majorityHas(right.theirs) {
			odd := those(r.respondents(), func(w *respondent) bool { return r.current(w) && w.theirs != right.theirs })
			return against(append(odd, &respondent{Member: r.self}), right.trail)
		}
	}
	if !final || r.meta.Disputed() {
		return nil
	}
	voter := slices.IndexFunc(differing, func(w *respondent) bool { return r.raft.Config().Votes(w.Member) })
	if voter < 0 {
		return against(differing, ours) // a learner cannot stop a shard
	}
	dispute := r.parting(ours, differing[voter].trail)
	dispute.Disputed = true
	return &pb.Verdict{Dispute: dispute}
}

func those(respondents []respondent, match func(*respondent) bool) (found []*respondent) {
	for i := range respondents {
		if match(&respondents[i]) {
			found = append(found, &respondents[i])
		}
	}
	return found
}

// majorityHas reports whether most voters, of each side if there are two, have this digest where
// the leader has its own. Those that are down or parked count against.
func (r *Replica) majorityHas(digest apply.Digest) bool {
	most := func(voters []base.Member) bool {
		count := 0
		for _, m := range voters {
			if w := r.steering.poll.find(m); m == r.self && digest == r.meta.Digest || w != nil && r.current(w) && w.theirs == digest {
				count++
			}
		}
		return count > len(voters)/2
	}
	config := r.raft.Config()
	return most(config.Voters) && (!config.Joint() || most(config.Outgoing))
}

// parting says where two trails parted. Those of a dispute have ended, and it has the answer.
func (r *Replica) parting(a, b *apply.Trail) *sharddpb.Divergence {
	if r.meta.Disputed() {
		found := proto.CloneOf(r.meta.Divergence)
		found.Disputed = false
		return found
	}
	found := apply.Parting(a, b)
	found.Leader = r.env.Name
	return found
}

func (r *Replica) proposeVerdict(verdict *pb.Verdict) base.Index {
	return r.proposeStructural(&pb.Structural{Change: &pb.Structural_Verdict{Verdict: verdict}})
}

// judged follows a verdict that is durable here.
func (r *Replica) judged() {
	r.steering.poll, r.figures.changed = poll{since: r.meta.Applied.Index}, true
	if r.meta.Divergence != nil {
		r.digests.trail = apply.TrailFrom(r.meta)
	}
	r.heedVerdict()
}

// heedVerdict acts on the verdict that is stored with the state, if there is one.
func (r *Replica) heedVerdict() {
	switch {
	case r.meta.Odd():
		r.park(wire.DescribeDivergence(r.group, r.meta.Divergence))
	case r.meta.Disputed():
		r.env.Logger.Error("shard disputed", "shard", r.group, "why", base.PrivateQuotes(r.dispute()))
		r.refuseQueued(r.whyDisputed())
		r.refuseWatches(r.whyDisputed())
	}
}

// dispute says why the shard takes no calls, if its replicas are in dispute.
func (r *Replica) dispute() string {
	if !r.meta.Disputed() {
		return ""
	}
	return wire.DescribeDivergence(r.group, r.meta.Divergence)
}

func (r *Replica) whyDisputed() *refusal.Error {
	return refusal.New(refusal.Unavailable, "shard %d takes no calls: %s", r.group, r.dispute())
}

// disputeRefuses lets only stale reads through a dispute, so that an operator can look at each replica.
func (r *Replica) disputeRefuses(q request) bool {
	return r.meta.Disputed() && (q.writes() || q.parcel.GetWatch() != nil || q.parcel.GetRead() != sharddpb.Read_READ_STALE)
}

// disputeBars reports whether an order must wait for a dispute to end. A split or merge would spread
// it, and a move would pick a winner by chance.
func (r *Replica) disputeBars(order *pb.Order) bool {
	return r.meta.Disputed() && (order.GetSplit() != nil || order.GetReconfigure() != nil || order.GetMerge().GetStep() == pb.MergeStep_STEP_BEGIN)
}
