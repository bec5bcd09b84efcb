package shardctl

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// placement chooses nodes for the shards of one space. It evens out that space first, since its
// shards share one load, and breaks ties by what the nodes hold of other spaces.
type placement struct {
	layout *layout
	// candidates are the usable nodes that can run the machine and take replicas, by ID.
	candidates []*candidate
	// zones counts the candidates.
	zones zoneSizes
}

type candidate struct {
	id           base.NodeID
	zone         zone
	placed, held holding
	// shy is 1 if the node is to lead nothing, and otherwise 0.
	shy int
}

// holding counts a node's share of users' shards.
type holding struct{ replicas, leaders int }

func (c *Controller) newPlacement(machine string) *placement {
	p := &placement{layout: c.layout, zones: zoneSizes{}}
	for _, node := range c.layout.members {
		if id := idOf(node); c.usable(id) && c.layout.runs(node, machine) && c.checkIntake(node) == nil {
			n := &candidate{id: id, zone: zoneOf(node)}
			if c.layout.draining(id) {
				n.shy = 1
			}
			p.candidates = append(p.candidates, n)
			p.zones[n.zone]++
		}
	}
	return p
}

// holdings counts every node's replicas, and the shards of which leader names it the leader.
func (l *layout) holdings(leader func(*shard) base.NodeID) map[base.NodeID]holding {
	all := map[base.NodeID]holding{}
	for s := range l.userShards() {
		leading := leader(s)
		for _, m := range s.Config.Members() {
			h := all[m.Node]
			h.replicas++
			if m.Node == leading {
				h.leaders++
			}
			all[m.Node] = h
		}
	}
	return all
}

func (p *placement) count(held map[base.NodeID]holding) {
	for _, n := range p.candidates {
		n.held = held[n.id]
	}
}

// next returns the voters of one more shard, with the one that is to lead first. There must be
// enough candidates.
func (p *placement) next(replicas int) []base.NodeID {
	if replicas < smallQuorum && replicas < len(p.candidates) {
		// Such a shard depends on each of its nodes, and one that is on probation may vanish.
		probation := p.layout.probation()
		p.candidates = slices.DeleteFunc(p.candidates, func(n *candidate) bool { return n.id == probation })
	}
	leader := slices.MinFunc(p.candidates, func(a, b *candidate) int {
		return cmp.Or(
			cmp.Compare(a.shy, b.shy),
			cmp.Compare(a.placed.leaders, b.placed.leaders),
			cmp.Compare(a.placed.replicas, b.placed.replicas),
			cmp.Compare(a.held.leaders, b.held.leaders),
			cmp.Compare(a.held.replicas, b.held.replicas),
		)
	})
	leader.placed.leaders++
	leader.placed.replicas++
	return p.fill([]base.NodeID{leader.id}, replicas)
}

// fill adds nodes to voters until there are enough or none is left, from the least used zone first.
func (p *placement) fill(voters []base.NodeID, replicas int) []base.NodeID {
	zones := zoneSizes{}
	for _, id := range voters {
		zones[p.layout.zone(id)]++
	}
	for len(voters) < replicas {
		var best *candidate
		for _, n := range p.candidates {
			if !slices.Contains(voters, n.id) && (best == nil || compareFollowers(n, best, zones) < 0) {
				best = n
			}
		}
		if best == nil {
			break
		}
		best.placed.replicas++
		zones[best.zone]++
		voters = append(voters, best.id)
	}
	return voters
}

func compareFollowers(a, b *candidate, zones zoneSizes) int {
	return cmp.Or(
		cmp.Compare(zones[a.zone], zones[b.zone]),
		cmp.Compare(a.placed.replicas, b.placed.replicas),
		// A node whose turn to lead is still to come gets a replica by leading.
		cmp.Compare(b.placed.leaders, a.placed.leaders),
		cmp.Compare(a.held.replicas, b.held.replicas),
	)
}

// intendedHoldings counts a shard that has no leader for the node that is meant to lead it.
func (c *Controller) intendedHoldings() map[base.NodeID]holding {
	return c.layout.holdings(func(s *shard) base.NodeID { return cmp.Or(c.leaderOf(s), s.Config.Voters[0].Node) })
}

func firstConfig(voters []base.NodeID) base.Config {
	config := base.Config{Index: base.InitialIndex, NextReplica: 1}
	for _, node := range voters {
		config.Voters = append(config.Voters, base.Member{Node: node, Replica: config.NextReplica})
		config.NextReplica++
	}
	return config
}
