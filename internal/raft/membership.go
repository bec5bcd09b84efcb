package raft

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// Config returns the configuration in force: the last in the log, committed or not.
func (r *Raft) Config() base.Config { return *r.log.config() }

// ProposeConfig appends a configuration, which is in force at once, and returns its index. It may
// change the learners, enter a joint configuration whose Outgoing is the present voters, or leave one.
func (r *Raft) ProposeConfig(next base.Config) (base.Index, error) {
	e := Entry{Kind: EntryConfig, Config: &next}
	if err := r.admit(e); err != nil {
		return 0, err
	}
	if err := checkChange(r.log.config(), &next); err != nil {
		return 0, err
	}
	next.Index = r.log.last() + 1
	r.appendOwn(e)
	r.trackMembers()
	return next.Index, nil
}

// changePending reports whether the leader has yet to apply its no-op, or a later change to the group. It
// takes no further change until then, because a rival change from an earlier term could still commit with a
// quorum that does not overlap this one's.
func (r *Raft) changePending() bool { return r.log.applied < r.lead.change }

// electable reports whether the group may need this replica to lead. That is so for a voter. It is also so for
// a replica that an uncommitted configuration removes: it may hold the only copy of that entry, and would then
// refuse its vote to everyone else. Such a replica campaigns, though its own vote does not count (thesis
// 4.2.2).
func (r *Raft) electable() bool {
	configs := r.log.configs
	latest := len(configs) - 1
	uncommitted := latest > 0 && configs[latest].Index > r.log.commit
	return configs[latest].Votes(r.self) || uncommitted && configs[latest-1].Votes(r.self)
}

// retire ends the leadership of a replica whose removal has committed. It tells the others so, and
// has the best placed of them campaign, which saves the group an election timeout.
func (r *Raft) retire() {
	r.replicate()
	var successor *peer
	for i := range r.lead.peers {
		if p := &r.lead.peers[i]; r.log.config().Votes(p.member) && (successor == nil || p.match > successor.match) {
			successor = p
		}
	}
	r.send(Message{Kind: MsgTimeoutNow, To: successor.member})
	r.becomeFollower()
}

// trackMembers makes the leader's peers those of the configuration in force.
func (r *Raft) trackMembers() {
	l, c := r.lead, r.log.config()
	l.peers = slices.DeleteFunc(l.peers, func(p peer) bool { return !c.Has(p.member) })
	for _, m := range c.Members() {
		if m != r.self && l.peer(m) == nil {
			p := peer{member: m}
			p.probeAt(r.log.last())
			l.peers = append(l.peers, p)
		}
	}
}

// checkChange allows only steps in which every quorum of next meets every quorum of now.
func checkChange(now, next *base.Config) error {
	keepsVoters := sameMembers(next.Voters, now.Voters) && (!next.Joint() || sameMembers(next.Outgoing, now.Outgoing))
	entersJoint := !now.Joint() && sameMembers(next.Outgoing, now.Voters)
	switch {
	case len(next.Voters) == 0 || len(next.Voters) > base.MaxReplicas:
		return fmt.Errorf("%w: a group has 1 to %d voters", ErrBadConfig, base.MaxReplicas)
	case !keepsVoters && !entersJoint:
		return fmt.Errorf("%w: voters change only through a joint configuration", ErrBadConfig)
	case next.NextReplica < now.NextReplica:
		return fmt.Errorf("%w: the next replica ID cannot fall below %d", ErrBadConfig, now.NextReplica)
	}
	members := next.Members()
	for i, m := range members {
		clashes := func(o base.Member) bool { return o.Node == m.Node || o.Replica == m.Replica }
		switch {
		case slices.ContainsFunc(members[:i], clashes):
			return fmt.Errorf("%w: node %d or replica %d is listed twice", ErrBadConfig, m.Node, m.Replica)
		case m.Replica == 0 || m.Replica >= next.NextReplica:
			return fmt.Errorf("%w: replica ID %d has not been given out", ErrBadConfig, m.Replica)
		case now.Removed(m):
			return fmt.Errorf("%w: replica ID %d has been used before", ErrBadConfig, m.Replica)
		}
	}
	return nil
}

// sameMembers reports whether a lists, in any order, the distinct members b.
func sameMembers(a, b []base.Member) bool {
	return len(a) == len(b) && !slices.ContainsFunc(b, func(m base.Member) bool { return !slices.Contains(a, m) })
}
