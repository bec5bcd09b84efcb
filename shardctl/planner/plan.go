package planner

import (
	"math"
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// Plan returns what to start now. Call it again as operations end: a cluster that needs nothing
// gets no actions.
func Plan(c *Cluster, limits Limits) Actions {
	r := newRound(c, limits.withDefaults())
	r.meetNeeds()
	r.drainLeaders()
	if c.BalancerOff {
		return r.actions
	}
	r.split()
	if r.mostDead {
		return r.actions
	}
	r.merge()
	r.evenReplicas()
	r.evenLeaders()
	return r.actions
}

// CheckDrain says whether a node can be drained, in a cluster where its Drain and Replacement are
// already set as they would be. It returns every move that this takes, however many may run at once,
// and what stands in the way: any hold means that the drain would not finish. A drain of leaders
// alone takes no moves.
func CheckDrain(c *Cluster, limits Limits, id base.NodeID) ([]Move, []Hold) {
	limits.MovesPerNode, limits.ActionsPerRound = math.MaxInt, math.MaxInt
	r := newRound(c, limits.withDefaults())
	target, known := r.byID[id]
	if !known {
		return nil, nil
	}
	for i := range r.shards {
		s := &r.shards[i]
		switch {
		case r.nodes[target].Drain == DrainLeaders && s.leader == target:
			r.drainLeader(s)
		case r.nodes[target].Drain == DrainAll && slices.Contains(s.voters, target):
			r.rehearseDrain(s, target)
		}
	}
	return slices.DeleteFunc(r.actions.Moves, func(m Move) bool { return m.From != id }), r.actions.Holds
}

// rehearseDrain lets the voters that are no less urgent go first, since they want the same spare
// nodes.
func (r *round) rehearseDrain(s *shard, target nodeIndex) {
	if !r.hasMajority(s, nobody) {
		r.hold(s, NoMajority, Draining)
		return
	}
	for _, v := range slices.Clone(s.voters) {
		if v != target && r.urgency(v) >= r.urgency(target) {
			r.evict(s, v, Draining)
		}
	}
	r.hold(s, r.evict(s, target, Draining), Draining)
}
