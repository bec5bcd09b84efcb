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

func (v *view) newPlacement(machine string) *placement {
	p := &placement{layout: v.layout, zones: zoneSizes{}}
	for _, node := range v.layout.members {
		if id := idOf(node); v.usable(id) && v.layout.runs(node, machine) && v.checkIntake(node) == nil {
			n := &candidate{id: id, zone: zoneOf(node)}
			if v.layout.draining(id) {
				n.shy = 1
			}
			p.candidates = append(p.candidates, n)
			p.zones[n.zone]++
		}
	}
	return p
}

// holdings counts every node's replicas, and the shards of which leader names it the leader.
func (v *view) holdings(leader func(*shard) base.NodeID) map[base.NodeID]holding {
	all := map[base.NodeID]holding{}
	for s := range v.layout.userShards() {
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

// addPlaced adds what has been placed to held.
func (p *placement) addPlaced(held map[base.NodeID]holding) {
	for _, n := range p.candidates {
		held[n.id] = holding{n.held.replicas + n.placed.replicas, n.held.leaders + n.placed.leaders}
	}
}

// size returns how many nodes can take replicas.
func (p *placement) size() int { return len(p.candidates) }

// startFrom tells the placement what the nodes hold of other spaces.
func (p *placement) startFrom(held map[base.NodeID]holding) {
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
func (v *view) intendedHoldings() map[base.NodeID]holding {
	return v.holdings(func(s *shard) base.NodeID { return cmp.Or(v.leaderOf(s), s.Config.Voters[0].Node) })
}

func firstConfig(voters []base.NodeID) base.Config {
	config := base.Config{Index: base.InitialIndex, NextReplica: 1}
	for _, node := range voters {
		config.Voters = append(config.Voters, base.Member{Node: node, Replica: config.NextReplica})
		config.NextReplica++
	}
	return config
}
