package base

import "slices"

// Member is a replica and the node that holds it. The zero value is nobody.
type Member struct {
	Node    NodeID
	Replica ReplicaID
}

// Config is a group's membership. Its slices are shared and never changed in place. A node holds
// at most one of its replicas.
type Config struct {
	// Index is the entry that set this configuration.
	Index Index
	// Voters decide. In a joint configuration they are the incoming side.
	Voters []Member
	// Outgoing is the other side of a joint configuration, and is otherwise empty.
	Outgoing []Member
	// Learners take the log and do not vote.
	Learners []Member
	// NextReplica is above every ID that the group has given out.
	NextReplica ReplicaID
}

// Joint reports whether decisions need a majority of both Voters and Outgoing.
func (c Config) Joint() bool { return len(c.Outgoing) > 0 }

// Settled reports whether no change of membership is under way.
func (c Config) Settled() bool { return !c.Joint() && len(c.Learners) == 0 }

// Members lists every replica once: voters, then those only outgoing, then learners.
func (c Config) Members() []Member {
	all := slices.Clone(c.Voters)
	for _, m := range c.Outgoing {
		if !slices.Contains(c.Voters, m) {
			all = append(all, m)
		}
	}
	return append(all, c.Learners...)
}

// Votes reports whether m is a voter on either side.
func (c Config) Votes(m Member) bool {
	return slices.Contains(c.Voters, m) || slices.Contains(c.Outgoing, m)
}

// Has reports whether m is a voter or a learner.
func (c Config) Has(m Member) bool { return c.Votes(m) || slices.Contains(c.Learners, m) }

// On returns the replica that node holds.
func (c Config) On(node NodeID) (Member, bool) {
	for _, side := range [...][]Member{c.Voters, c.Outgoing, c.Learners} {
		for _, m := range side {
			if m.Node == node {
				return m, true
			}
		}
	}
	return Member{}, false
}

// Removed reports whether c, if committed, proves that m has left the group for good: it omits m
// and is later than any configuration that could have added it.
func (c Config) Removed(m Member) bool { return m.Replica < c.NextReplica && !c.Has(m) }
