package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// reconfigure takes the next step of a move, if it can be taken now.
func (r *Replica) reconfigure() {
	config := r.raft.Config()
	if config.Index > r.meta.Applied.Index {
		return
	}
	next, ok := config, false
	if target := r.steering.target; config.Joint() {
		// A leader that is leaving hands over first, and its successor takes this step.
		next.Outgoing, ok = nil, slices.Contains(config.Voters, r.self)
	} else if target != nil && base.Index(target.GetConfigIndex()) == config.Index {
		next, ok = r.towards(config, target.GetNodes())
	}
	if !ok {
		return
	}
	if _, err := r.raft.ProposeConfig(next); err == nil {
		r.debug("proposed configuration", "joint", next.Joint(), "learners", len(next.Learners))
		r.steering.target = nil
	}
}

// towards returns the configuration that follows config on the way to voters on the given nodes:
// first with a learner on each new node and, once those have caught up, the joint one.
func (r *Replica) towards(config base.Config, nodes []uint64) (base.Config, bool) {
	next := base.Config{Voters: config.Voters, NextReplica: config.NextReplica}
	var voters []base.Member
	for _, node := range nodes {
		m, exists := config.On(base.NodeID(node))
		if !exists {
			m = base.Member{Node: base.NodeID(node), Replica: next.NextReplica}
			next.NextReplica++
		}
		if voters = append(voters, m); !config.Votes(m) {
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
		if r.caughtUp(m) {
			ready++
		} else if !config.Votes(m) {
			return config, false
		}
	}
	// The joint configuration cannot be left, or commit anything, without a majority of the new side.
	return base.Config{Voters: voters, Outgoing: config.Voters, NextReplica: config.NextReplica}, ready > len(voters)/2
}
