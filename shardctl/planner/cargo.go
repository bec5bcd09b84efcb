package planner

import "slices"

// cargo is what evening out passes between nodes: replicas, or leaderships.
type cargo interface {
	// weight is what s adds to its node's weight in the tally.
	weight(s *shard) float64
	// accepts reports whether a node can take any at all.
	accepts(to nodeIndex) bool
	// slotOut and slotIn report whether a node has a free slot.
	slotOut(from nodeIndex) bool
	slotIn(to nodeIndex) bool
	// reach returns a quick test of whether a node might take one of from's shards. Without it, a
	// cluster that is as even as its zones allow would be searched pair by pair in every round.
	reach(shards []*shard, from nodeIndex) func(to nodeIndex) bool
	// fits reports whether s may pass between two nodes.
	fits(s *shard, from, to nodeIndex) bool
	pass(s *shard, from, to nodeIndex, why Reason)
}

// spare reports whether s may be used to even out the cluster.
func (r *round) spare(s *shard) bool {
	return s.free() && r.ofUser(s) && !s.Pinned && s.SinceMove >= r.limits.MoveCooldown
}

func (r *round) evenReplicas() {
	e := r.newEvener(replicaCargo{r}, &r.replicas, (*node).serves)
	e.countReason, e.weightReason = EvenReplicas, EvenBytes
	e.noise, e.minGap = r.limits.BytesTolerance/2, float64(r.limits.MinBytes)
	for i := range r.shards {
		if s := &r.shards[i]; r.spare(s) && r.steady(s) {
			for _, v := range s.voters {
				e.held[v] = append(e.held[v], s)
			}
		}
	}
	e.run()
}

type replicaCargo struct{ *round }

func (replicaCargo) weight(s *shard) float64       { return float64(s.Bytes) }
func (c replicaCargo) accepts(to nodeIndex) bool   { return c.nodes[to].room >= 0 }
func (c replicaCargo) slotOut(from nodeIndex) bool { return c.canRelease(from) }
func (c replicaCargo) slotIn(to nodeIndex) bool    { return c.canReceive(to) }

func (c replicaCargo) reach(shards []*shard, from nodeIndex) func(nodeIndex) bool {
	known, reached := make([]bool, c.pools), make([]bool, c.pools)
	return func(to nodeIndex) bool {
		pool := c.nodes[to].pool
		if !known[pool] {
			known[pool] = true
			reached[pool] = slices.ContainsFunc(shards, func(s *shard) bool {
				return !s.taken && c.spaces[s.space].runsOn[to] && c.keepsSpread(s, from, to)
			})
		}
		return reached[pool]
	}
}

func (c replicaCargo) fits(s *shard, from, to nodeIndex) bool {
	return c.keepsSpread(s, from, to) && c.obstacleAt(s, to) == unhindered
}

func (c replicaCargo) keepsSpread(s *shard, from, to nodeIndex) bool {
	old, next := c.nodes[from].zone, c.nodes[to].zone
	return old == next || c.crowding(s, next, from) <= c.crowding(s, old, from)
}

func (c replicaCargo) pass(s *shard, from, to nodeIndex, why Reason) { c.move(s, from, to, why) }

func (r *round) evenLeaders() {
	e := r.newEvener(leaderCargo{r}, &r.leaders, func(n *node) bool { return n.serves() && n.Drain == NoDrain })
	e.countReason, e.weightReason = EvenLeaders, EvenLoad
	e.noise, e.minGap = r.limits.LoadTolerance/2, r.limits.MinRate
	for i := range r.shards {
		if s := &r.shards[i]; r.spare(s) && r.hasMajority(s, nobody) {
			e.held[s.leader] = append(e.held[s.leader], s)
		}
	}
	e.run()
}

// leaderCargo needs no slots, since a transfer copies nothing.
type leaderCargo struct{ *round }

func (leaderCargo) weight(s *shard) float64     { return s.Rate }
func (c leaderCargo) accepts(to nodeIndex) bool { return c.nodes[to].leads() }
func (leaderCargo) slotOut(nodeIndex) bool      { return true }
func (leaderCargo) slotIn(nodeIndex) bool       { return true }

func (c leaderCargo) reach(shards []*shard, _ nodeIndex) func(nodeIndex) bool {
	reached := make([]bool, len(c.nodes))
	return func(to nodeIndex) bool {
		for !reached[to] && len(shards) > 0 {
			if s := shards[0]; !s.taken {
				for _, v := range s.voters {
					reached[v] = true
				}
			}
			shards = shards[1:]
		}
		return reached[to]
	}
}

func (c leaderCargo) fits(s *shard, _, to nodeIndex) bool {
	return slices.Contains(s.voters, to) && c.mayLead(s, to)
}

func (c leaderCargo) pass(s *shard, _, to nodeIndex, why Reason) { c.transfer(s, to, why) }
