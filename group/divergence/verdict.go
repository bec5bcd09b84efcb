package divergence

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// Judge weighs the answers so far. It returns the verdict to propose, if there is one yet. opened says
// that it has just found a difference, so that the others should be asked at once.
func (p *Poll) Judge(l *Leader) (verdict *pb.Verdict, opened bool) {
	differing := p.those(l, (*respondent).differs)
	if len(differing) == 0 && !l.Meta.Disputed() {
		p.deadline = 0
		return nil, false
	}
	opened = p.deadline == 0
	if opened {
		p.deadline = l.Tick + l.Patience
	}
	final := l.Tick >= p.deadline || !slices.ContainsFunc(p.respondents, l.awaits)
	return p.verdict(l, differing, final), opened
}

// verdict returns nil if there is nothing to rule yet. final says that no more answers will come.
func (p *Poll) verdict(l *Leader, differing []*respondent, final bool) *pb.Verdict {
	if l.Meta.Disputed() && !final {
		return nil
	}
	ours := &l.Witness.trail
	if p.majorityHas(l, l.Meta.Digest) {
		return l.against(differing, ours)
	}
	for _, right := range differing {
		if l.current(right) && p.majorityHas(l, right.theirs) {
			wrong := p.those(l, func(r *respondent) bool { return l.current(r) && r.theirs != right.theirs })
			return l.against(append(wrong, &respondent{Member: l.Self}), right.trail)
		}
	}
	if !final || l.Meta.Disputed() {
		return nil
	}
	voter := slices.IndexFunc(differing, func(r *respondent) bool { return l.Config.Votes(r.Member) })
	if voter < 0 {
		return l.against(differing, ours) // A learner cannot stop a shard.
	}
	dispute := l.firstDifference(ours, differing[voter].trail)
	dispute.Disputed = true
	return &pb.Verdict{Dispute: dispute}
}

// majorityHas reports whether most voters, on each side of a joint configuration, have this digest at the
// entry where the leader has its own. Voters that are down or parked count against.
func (p *Poll) majorityHas(l *Leader, digest apply.Digest) bool {
	most := func(voters []base.Member) bool {
		count := 0
		for _, m := range voters {
			r := p.find(m)
			if m == l.Self && digest == l.Meta.Digest || r != nil && l.current(r) && r.theirs == digest {
				count++
			}
		}
		return count > len(voters)/2
	}
	return most(l.Config.Voters) && (!l.Config.Joint() || most(l.Config.Outgoing))
}

// against returns the verdict that the given replicas have left the right trail. One that has no trail
// of its own has the leader's.
func (l *Leader) against(wrong []*respondent, right *apply.Trail) *pb.Verdict {
	verdict := &pb.Verdict{}
	for _, r := range wrong {
		where := l.firstDifference(cmp.Or(r.trail, &l.Witness.trail), right)
		verdict.Odd = append(verdict.Odd, &pb.Verdict_Odd{Replica: uint64(r.Replica), Divergence: where})
	}
	return verdict
}

// firstDifference says where two trails first differ. The trails of a disputed shard start after that
// point, so there the answer comes from the dispute.
func (l *Leader) firstDifference(a, b *apply.Trail) *sharddpb.Divergence {
	if l.Meta.Disputed() {
		found := proto.CloneOf(l.Meta.Divergence)
		found.Disputed = false
		return found
	}
	found := apply.FirstDifference(a, b)
	found.Leader = l.Name
	return found
}

// Rebuild returns the verdict that has the divergent replicas rebuilt from the leader's state. If all is
// set, every other replica is first declared divergent.
func (l *Leader) Rebuild(all bool) *pb.Verdict {
	verdict := &pb.Verdict{Rebuild: true}
	discarded := &sharddpb.Divergence{Origin: sharddpb.Divergence_ORIGIN_OPERATOR, Leader: l.Name}
	for _, m := range l.Config.Members() {
		if all && m != l.Self {
			verdict.Odd = append(verdict.Odd, &pb.Verdict_Odd{Replica: uint64(m.Replica), Divergence: discarded})
		}
	}
	return verdict
}
