package divergence

import (
	"math"
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// A busy leader asks every askTicks, or sooner once its trail has grown by askBytes.
const (
	askTicks = 5
	askBytes = 128 << 10
)

// Members says how a shard's other replicas are doing.
type Members interface {
	// Live reports whether a member's node is up.
	Live(base.Member) bool
	// Passive reports whether a member has told the leader that it is parked or shutting down.
	Passive(base.Member) bool
	// Silent reports whether a member has stopped answering the leader.
	Silent(base.Member) bool
}

// Leader is how a shard's leader stands at one moment.
type Leader struct {
	Self base.Member
	// Name is that of its node.
	Name    string
	Term    base.Term
	Config  base.Config
	Meta    *apply.Meta
	Witness *Witness
	Members Members
	// Tick is the current one, and Patience is how many ticks a verdict may wait for answers.
	Tick, Patience int
}

// Poll is what a leader has heard of the others' digests. The zero value has heard nothing.
type Poll struct {
	respondents []*respondent
	// since is the entry of the last verdict. Answers about earlier entries count for nothing.
	since base.Index
	// askedAt is the tick of the last question, and grown is the bytes of trail since then.
	askedAt, grown int
	// deadline is the tick by which a difference must have its verdict, or zero if there is no difference.
	deadline int
}

// respondent is another member, and its latest answer.
type respondent struct {
	base.Member
	// index is the entry that it was asked about, or zero if it has not answered. ours is the leader's
	// digest at that entry, and theirs is the member's.
	index        base.Index
	ours, theirs apply.Digest
	// agreed is the last entry at which the two were equal. trail is the member's, while they are not.
	agreed base.Index
	trail  *apply.Trail
	parked bool
	// divergentAt is the entry at which it stopped, if a verdict stands against it.
	divergentAt base.Index
	// copyAt is the tick before which it is sent no copy of the state.
	copyAt int
}

func (r *respondent) differs() bool { return r.trail != nil }

// current reports whether r has answered for the digest that the leader has now.
func (l *Leader) current(r *respondent) bool {
	return r.index != 0 && !r.parked && r.ours == l.Meta.Digest
}

// able reports whether r can be expected to answer with a digest.
func (l *Leader) able(r *respondent) bool {
	return l.Members.Live(r.Member) && (!r.parked || !l.Members.Passive(r.Member))
}

func (l *Leader) awaits(r *respondent) bool { return l.able(r) && !l.current(r) }

// owesCopy reports whether r is divergent, and an operator has since asked for it to be rebuilt.
func (l *Leader) owesCopy(r *respondent) bool {
	return r.divergentAt != 0 && r.divergentAt <= l.Meta.Rebuilt && l.Meta.Divergence == nil && l.Members.Live(r.Member)
}

// After returns the poll that follows the verdict at an entry.
func After(verdict base.Index) Poll { return Poll{since: verdict} }

// members returns one respondent for each member but the leader.
func (p *Poll) members(l *Leader) []*respondent {
	p.respondents = slices.DeleteFunc(p.respondents, func(r *respondent) bool { return !l.Config.Has(r.Member) })
	for _, side := range [...][]base.Member{l.Config.Voters, l.Config.Outgoing, l.Config.Learners} {
		for _, m := range side {
			if m != l.Self && p.find(m) == nil {
				p.respondents = append(p.respondents, &respondent{Member: m})
			}
		}
	}
	return p.respondents
}

// those returns the members that match.
func (p *Poll) those(l *Leader, match func(*respondent) bool) (found []*respondent) {
	for _, r := range p.members(l) {
		if match(r) {
			found = append(found, r)
		}
	}
	return found
}

func (p *Poll) find(m base.Member) *respondent {
	if i := slices.IndexFunc(p.respondents, func(r *respondent) bool { return r.Member == m }); i >= 0 {
		return p.respondents[i]
	}
	return nil
}

// Restarted drops the answer of a node that has restarted. The node applies its latest entries again,
// and a handler that is not deterministic may now do something else.
func (p *Poll) Restarted(node base.NodeID) {
	p.respondents = slices.DeleteFunc(p.respondents, func(r *respondent) bool { return r.Node == node })
}

// Grew notes that the leader's trail has grown, and reports whether it is time to ask.
func (p *Poll) Grew(bytes int) bool {
	p.grown += bytes
	return p.grown >= askBytes
}

// Due reports whether it is time to ask in this tick.
func (p *Poll) Due(tick int) bool { return tick-p.askedAt >= askTicks || p.deadline != 0 }

// AskedIn reports whether the last question was put in this tick.
func (p *Poll) AskedIn(tick int) bool { return p.askedAt == tick }

// Ask returns the question about the leader's present state, and the nodes that have yet to answer it.
func (p *Poll) Ask(l *Leader) (question *pb.DigestAsk, nodes []base.NodeID) {
	p.askedAt, p.grown = l.Tick, 0
	for _, r := range p.those(l, l.awaits) {
		nodes = append(nodes, r.Node)
	}
	return &pb.DigestAsk{
		Shard: uint64(l.Meta.Group), Term: uint64(l.Term), Index: uint64(l.Meta.Applied.Index), Digest: uint64(l.Meta.Digest),
	}, nodes
}

// Take records an answer. It reports whether the answer counts, and if so whether it shows a difference.
func (p *Poll) Take(term base.Term, from base.NodeID, answer *pb.DigestAnswer) (counts, differs bool) {
	question := answer.GetAsk()
	r, index := p.find(base.Member{Node: from, Replica: base.ReplicaID(answer.GetReplica())}), base.Index(question.GetIndex())
	if r == nil || base.Term(question.GetTerm()) != term || index < max(p.since, r.index) {
		return false, false
	}
	r.index, r.ours, r.theirs = index, apply.Digest(question.GetDigest()), apply.Digest(answer.GetDigest())
	r.parked, r.divergentAt, r.trail = answer.GetParked(), base.Index(answer.GetOddAt()), nil
	switch {
	case r.parked:
	case r.ours == r.theirs:
		r.agreed = index
	default:
		r.trail = apply.TrailOf(answer.GetTrail())
	}
	return true, r.differs()
}

// Inquiring reports whether a difference awaits its verdict. The leader holds commands back meanwhile,
// so that all replicas come to answer for the same digest.
func (p *Poll) Inquiring(m *apply.Meta) bool { return p.deadline != 0 && !m.Disputed() }

// Unfinished reports whether the leader has yet to hear from a replica, rule on one or rebuild one.
func (p *Poll) Unfinished(l *Leader) bool {
	return p.Inquiring(l.Meta) || slices.ContainsFunc(p.members(l), func(r *respondent) bool { return l.awaits(r) || l.owesCopy(r) })
}

// AnyDivergent reports whether some member has said that a verdict stands against it.
func (p *Poll) AnyDivergent() bool {
	return slices.ContainsFunc(p.respondents, func(r *respondent) bool { return r.divergentAt != 0 })
}

// Agreed reports whether every replica that can answer has been found equal to the leader, and none has
// since been found to differ.
func (p *Poll) Agreed(l *Leader) bool {
	return l.Meta.Divergence == nil && !slices.ContainsFunc(p.members(l), func(r *respondent) bool {
		return r.differs() || r.divergentAt != 0 || l.able(r) && !l.Members.Silent(r.Member) && r.agreed == 0
	})
}

// TakeCopiesDue returns the divergent members that are to be sent a copy of the state now. CopySent must
// follow for each.
func (p *Poll) TakeCopiesDue(l *Leader) (due []base.Member) {
	for _, r := range p.those(l, l.owesCopy) {
		if l.Tick >= r.copyAt {
			r.copyAt = math.MaxInt
			due = append(due, r.Member)
		}
	}
	return due
}

// CopySent gives a member until a tick to install its copy, and has it asked again how it stands.
func (p *Poll) CopySent(to base.Member, retryAt int) {
	if r := p.find(to); r != nil && r.divergentAt != 0 {
		r.copyAt, r.index, r.parked = retryAt, 0, false
	}
}

// Trim drops the part of the leader's trail that no comparison will need.
func (p *Poll) Trim(l *Leader) {
	all, able := l.Meta.Applied.Index, l.Meta.Applied.Index
	for _, r := range p.members(l) {
		if r.divergentAt == 0 {
			all = min(all, r.agreed)
		}
		if l.able(r) {
			able = min(able, r.agreed)
		}
	}
	l.Witness.trail.Forget(all, 0)
	l.Witness.trail.Forget(able, absentTrailBytes)
}
