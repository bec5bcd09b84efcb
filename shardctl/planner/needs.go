package planner

import (
	"cmp"
	"slices"
)

// maxWaits ends the search for needed moves once this many shards have found no free slot. Each
// search reads every node, and a change of replica count can make all shards needy at once.
const maxWaits = 4096

// SturdyReplicas is the fewest replicas that go on serving when any one of them is lost.
const SturdyReplicas = 3

// need is a change that a shard must have, whether or not the cluster is even.
type need struct {
	shard *shard
	// from is the voter that must go, if it is a certain one.
	from   nodeIndex
	reason Reason
	// margin is the shard's, for repairs: the lower, the nearer it is to losing its majority.
	margin int
}

// meetNeeds plans the moves that are not for evenness, most urgent first.
func (r *round) meetNeeds() {
	var repairs, spreads, drains, counts []need
	zones := r.zonesInService()
	for i := range r.shards {
		s := &r.shards[i]
		if s.taken {
			continue
		}
		switch n := r.needOf(s, zones); n.reason {
		case Repair:
			n.margin = r.margin(s, nobody)
			repairs = append(repairs, n)
		case SpreadZones:
			spreads = append(spreads, n)
		case Draining:
			drains = append(drains, n)
		case TooFewReplicas, TooManyReplicas:
			counts = append(counts, n)
		}
	}
	// Among equals the controller goes first, since every other repair depends on it.
	slices.SortStableFunc(repairs, func(a, b need) int {
		return cmp.Or(cmp.Compare(a.margin, b.margin), falseFirst(r.ofUser(a.shard), r.ofUser(b.shard)))
	})
	for _, needs := range [][]need{repairs, spreads, drains, counts} {
		r.waits = 0
		for _, n := range needs {
			if !r.hasMajority(n.shard, nobody) {
				r.hold(n.shard, NoMajority, n.reason)
			} else if n.shard.free() && r.budget() > 0 && r.waits < maxWaits {
				r.hold(n.shard, r.meet(n), n.reason)
			}
		}
	}
}

// needOf returns a need with no reason if s has none. A shard that is also crowded into a zone has
// its other need met first, as that picks its nodes with zones in mind.
func (r *round) needOf(s *shard, zones []int) need {
	worst, urgency, heldBack := nobody, mayStay, false
	for _, v := range s.voters {
		if u := r.urgency(v); u > urgency {
			worst, urgency = v, u
		}
		heldBack = heldBack || r.nodes[v].Health == Dead && r.mostDead && !r.balancerOff
	}
	want := r.spaces[s.space].Replicas
	switch {
	case urgency == lost:
		return need{shard: s, from: worst, reason: Repair}
	case urgency == drained:
		return need{shard: s, from: worst, reason: Draining}
	case heldBack:
		r.hold(s, MostNodesDead, Repair)
	case r.balancerOff || r.mostDead || s.Pinned:
	case len(s.voters) < want:
		return need{shard: s, from: nobody, reason: TooFewReplicas}
	case r.surplus(s):
		return need{shard: s, from: nobody, reason: TooManyReplicas}
	default:
		if from := r.crowded(s, zones); from != nobody {
			return need{shard: s, from: from, reason: SpreadZones}
		}
	}
	return need{}
}

// urgency is how badly a node's replicas must leave it.
type urgency uint8

const (
	mayStay urgency = iota
	drained
	lost
)

func (r *round) urgency(v nodeIndex) urgency {
	switch n := &r.nodes[v]; {
	case !r.balancerOff && (n.Health == Retired || n.Health == Dead && !r.mostDead):
		return lost
	case n.Drain == DrainAll:
		return drained
	}
	return mayStay
}

// surplus reports whether s has more voters than its space asks for. It always keeps one. A user's shard
// that is pinned keeps enough to serve through a failure, since an operator gave it those.
func (r *round) surplus(s *shard) bool {
	fewest := 1
	if s.Pinned && r.ofUser(s) {
		fewest = SturdyReplicas
	}
	return len(s.voters) > max(r.spaces[s.space].Replicas, fewest)
}

func (r *round) zonesInService() []int {
	var zones []int
	for i := range r.nodes {
		if n := &r.nodes[i]; n.serves() && !slices.Contains(zones, n.zone) {
			zones = append(zones, n.zone)
		}
	}
	return zones
}

// crowded returns a voter of s that would be better off in another of zones, or nobody.
func (r *round) crowded(s *shard, zones []int) nodeIndex {
	if len(zones) < 2 {
		return nobody
	}
	most := 0
	for _, v := range s.voters {
		most = max(most, r.crowding(s, r.nodes[v].zone, v))
	}
	if most == 0 || !r.steady(s) || !slices.ContainsFunc(zones, func(z int) bool { return r.crowding(s, z, nobody) < most }) {
		return nobody
	}
	return r.leastMissed(s)
}

// leastMissed is the voter that s can best do without.
func (r *round) leastMissed(s *shard) nodeIndex {
	return slices.MinFunc(s.voters, func(a, b nodeIndex) int {
		return cmp.Or(
			falseFirst(r.nodes[a].Health == Live, r.nodes[b].Health == Live),
			cmp.Compare(r.crowding(s, r.nodes[b].zone, b), r.crowding(s, r.nodes[a].zone, a)),
			cmp.Compare(r.replicas.count[b], r.replicas.count[a]),
			falseFirst(a == s.leader, b == s.leader),
		)
	})
}

// meet plans the move for n, or leaves it for a round with a free slot, or says what prevents it.
func (r *round) meet(n need) Obstacle {
	s := n.shard
	switch n.reason {
	case TooManyReplicas:
		return r.evict(s, r.leastMissed(s), n.reason)
	case TooFewReplicas:
		return r.relocate(s, nobody, n.reason)
	case SpreadZones:
		return r.relocate(s, n.from, n.reason)
	}
	return r.evict(s, n.from, n.reason)
}

// evict takes s's replica off a node, and makes it again elsewhere unless s has one to spare.
func (r *round) evict(s *shard, from nodeIndex, why Reason) Obstacle {
	if !r.surplus(s) || !r.hasMajority(s, from) {
		return r.relocate(s, from, why)
	}
	if r.canRelease(from) {
		r.move(s, from, nobody, why)
	}
	return unhindered
}

// relocate gives s a replica on the best node, in place of from's if that is somebody.
func (r *round) relocate(s *shard, from nodeIndex, why Reason) Obstacle {
	if from != nobody && !r.canRelease(from) {
		return unhindered
	}
	crowdingBelow := len(s.voters) + 1
	if why == SpreadZones {
		crowdingBelow = r.crowding(s, r.nodes[from].zone, from)
	}
	to, obstacle := r.place(s, from, crowdingBelow)
	if to != nobody {
		r.move(s, from, to, why)
	} else if obstacle == unhindered {
		r.waits++
	}
	return obstacle
}

// drainLeaders also covers nodes that are drained of replicas, whose moves take far longer.
func (r *round) drainLeaders() {
	for i := range r.shards {
		if s := &r.shards[i]; s.free() && r.nodes[s.leader].Drain != NoDrain && r.budget() > 0 {
			r.drainLeader(s)
		}
	}
}

func (r *round) drainLeader(s *shard) {
	if to := r.successor(s); to != nobody {
		r.transfer(s, to, Draining)
	} else if r.nodes[s.leader].Drain == DrainLeaders {
		r.hold(s, NoLeader, Draining)
	}
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
