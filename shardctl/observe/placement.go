package observe

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/shardctl/layout"
)

// Placement chooses nodes for the shards of one space. It evens out that space first, since its
// shards share one load, and breaks ties by what the nodes hold of other spaces.
type Placement struct {
	layout *layout.Layout
	// candidates are the usable nodes that can run the machine and take replicas, by ID.
	candidates []*candidate
	// zones counts the candidates.
	zones layout.ZoneSizes
}

type candidate struct {
	id           base.NodeID
	zone         layout.Zone
	placed, held Holding
	// shy is 1 if the node is to lead nothing, and otherwise 0.
	shy int
}

// Holding counts a node's share of users' shards.
type Holding struct{ Replicas, Leaders int }

// NewPlacement returns a placement on the nodes that can take a machine's shards now.
func (v *View) NewPlacement(machine string) *Placement {
	p := &Placement{layout: v.Layout, zones: layout.ZoneSizes{}}
	for _, node := range v.Layout.Members {
		if id := layout.IDOf(node); v.Usable(id) && v.Layout.Runs(node, machine) && v.CheckIntake(node) == nil {
			n := &candidate{id: id, zone: layout.ZoneOf(node)}
			if v.Layout.Draining(id) {
				n.shy = 1
			}
			p.candidates = append(p.candidates, n)
			p.zones[n.zone]++
		}
	}
	return p
}

// Holdings counts every node's replicas, and the shards of which leader names it the leader.
func (v *View) Holdings(leader func(*layout.Shard) base.NodeID) map[base.NodeID]Holding {
	all := map[base.NodeID]Holding{}
	for s := range v.Layout.UserShards() {
		leading := leader(s)
		for _, m := range s.Config.Members() {
			h := all[m.Node]
			h.Replicas++
			if m.Node == leading {
				h.Leaders++
			}
			all[m.Node] = h
		}
	}
	return all
}

// AddPlaced adds what has been placed to held.
func (p *Placement) AddPlaced(held map[base.NodeID]Holding) {
	for _, n := range p.candidates {
		held[n.id] = Holding{n.held.Replicas + n.placed.Replicas, n.held.Leaders + n.placed.Leaders}
	}
}

// Size returns how many nodes can take replicas.
func (p *Placement) Size() int { return len(p.candidates) }

// StartFrom tells the placement what the nodes hold of other spaces.
func (p *Placement) StartFrom(held map[base.NodeID]Holding) {
	for _, n := range p.candidates {
		n.held = held[n.id]
	}
}

// Next returns the voters of one more shard, with the one that is to lead first. There must be
// enough candidates.
func (p *Placement) Next(replicas int) []base.NodeID {
	if replicas < layout.SmallQuorum && replicas < len(p.candidates) {
		// Such a shard depends on each of its nodes, and one that is on probation may vanish.
		probation := p.layout.Probation()
		p.candidates = slices.DeleteFunc(p.candidates, func(n *candidate) bool { return n.id == probation })
	}
	leader := slices.MinFunc(p.candidates, func(a, b *candidate) int {
		return cmp.Or(
			cmp.Compare(a.shy, b.shy),
			cmp.Compare(a.placed.Leaders, b.placed.Leaders),
			cmp.Compare(a.placed.Replicas, b.placed.Replicas),
			cmp.Compare(a.held.Leaders, b.held.Leaders),
			cmp.Compare(a.held.Replicas, b.held.Replicas),
		)
	})
	leader.placed.Leaders++
	leader.placed.Replicas++
	return p.Fill([]base.NodeID{leader.id}, replicas)
}

// Fill adds nodes to voters until there are enough or none is left, from the least used zone first.
func (p *Placement) Fill(voters []base.NodeID, replicas int) []base.NodeID {
	zones := layout.ZoneSizes{}
	for _, id := range voters {
		zones[p.layout.Zone(id)]++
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
		best.placed.Replicas++
		zones[best.zone]++
		voters = append(voters, best.id)
	}
	return voters
}

func compareFollowers(a, b *candidate, zones layout.ZoneSizes) int {
	return cmp.Or(
		cmp.Compare(zones[a.zone], zones[b.zone]),
		cmp.Compare(a.placed.Replicas, b.placed.Replicas),
		// A node whose turn to lead is still to come gets a replica by leading.
		cmp.Compare(b.placed.Leaders, a.placed.Leaders),
		cmp.Compare(a.held.Replicas, b.held.Replicas),
	)
}

// IntendedHoldings counts a shard that has no leader for the node that is meant to lead it.
func (v *View) IntendedHoldings() map[base.NodeID]Holding {
	return v.Holdings(func(s *layout.Shard) base.NodeID { return cmp.Or(v.LeaderOf(s), s.Config.Voters[0].Node) })
}

// CrowdedZone returns a zone that s cannot do without, if so many replicas could be placed with no such zone.
func (p *Placement) CrowdedZone(s *layout.Shard, replicas int) (_ layout.Zone, found bool) {
	if !p.zones.CanSpread(replicas) {
		return "", false
	}
	return p.layout.VitalZone(layout.NodesOf(s.Config.Voters))
}

// Spread returns so many candidates, of which no zone has more than its share. It keeps all of preferred
// that it can, in that order. The candidates must be able to spread so many.
func (p *Placement) Spread(preferred []base.NodeID, replicas int) []base.NodeID {
	var kept []base.NodeID
	sizes := layout.ZoneSizes{}
	for _, id := range preferred {
		z := p.layout.Zone(id)
		eligible := slices.ContainsFunc(p.candidates, func(n *candidate) bool { return n.id == id })
		if eligible && len(kept) < replicas && sizes[z] < layout.ZoneShare(replicas) {
			kept = append(kept, id)
			sizes[z]++
		}
	}
	return p.Fill(kept, replicas)
}

// DueReplicas returns how many replicas a space should have with the nodes that there are.
func (v *View) DueReplicas(in *layout.Space) int {
	if in.Replicas == in.WantedReplicas() {
		return in.Replicas
	}
	room := v.NewPlacement(in.Machine).Size()
	return max(in.Replicas, min(in.WantedReplicas(), room))
}

// VotersCrowded reports whether the controller depends on one zone, although it need not and no operator
// has pinned it there.
func (v *View) VotersCrowded() bool {
	s := v.Layout.Shards[base.ControllerGroup]
	if s == nil || s.Pinned {
		return false
	}
	_, crowded := v.NewPlacement(layout.MachineName).CrowdedZone(s, v.Layout.VotersWanted())
	return crowded
}
