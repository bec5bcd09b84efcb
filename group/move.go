package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
)

// reconfigure takes the next step of a move, if it can be taken now.
func (r *Replica) reconfigure() {
	config := r.raft.Config()
	if config.Index > r.meta.Applied.Index {
		return
	}
	next, ok := config, false
	if target := r.leader.target; config.Joint() {
		// A leader that is leaving the group hands over first, and its successor leaves the joint configuration.
		next.Outgoing, ok = nil, slices.Contains(config.Voters, r.self)
	} else if target != nil && base.Index(target.GetConfigIndex()) == config.Index {
		next, ok = nextConfig(config, target.GetNodes(), r.members.caughtUp)
	}
	if !ok {
		return
	}
	if _, err := r.raft.ProposeConfig(next); err == nil {
		r.debug(event.ConfigProposed, "joint", next.Joint(), "learners", len(next.Learners))
		r.leader.target = nil
	}
}

// nextConfig returns the configuration that follows config on the way to having voters on the given nodes,
// or false if there is none yet. The first has a learner on each new node. Once those have caught up, the
// joint configuration follows.
func nextConfig(config base.Config, nodes []uint64, caughtUp func(base.Member) bool) (base.Config, bool) {
	next := base.Config{Voters: config.Voters, NextReplica: config.NextReplica}
	var voters []base.Member
	for _, node := range nodes {
		m, exists := config.On(base.NodeID(node))
		if !exists {
			m = base.Member{Node: base.NodeID(node), Replica: next.NextReplica}
			next.NextReplica++
		}
		voters = append(voters, m)
		if !config.Votes(m) {
			next.Learners = append(next.Learners, m)
		}
	}
	switch {
	case next.NextReplica != config.NextReplica || len(next.Learners) != len(config.Learners):
		return next, true
	case len(voters) == 0 || len(next.Learners) == 0 && len(voters) == len(config.Voters):
		return config, false
	}
	ready := 0
	for _, m := range voters {
		if caughtUp(m) {
			ready++
		} else if !config.Votes(m) {
			return config, false
		}
	}
	// A joint configuration can commit nothing, and so cannot be left, without a majority of its new side.
	return base.Config{Voters: voters, Outgoing: config.Voters, NextReplica: config.NextReplica}, ready > len(voters)/2
}
