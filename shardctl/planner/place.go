package planner

import (
	"cmp"
	"slices"
)

// fewestToSurvive is the fewest voters with which a shard keeps its majority when it loses one.
const fewestToSurvive = 3

// obstacleAt says why a node cannot take a replica of s, however long it waits for a slot.
func (r *round) obstacleAt(s *shard, to nodeIndex) Obstacle {
	switch n := &r.nodes[to]; {
	case !n.serves() || slices.Contains(s.voters, to):
		return NoNode
	case n.OnProbation && len(s.voters) < fewestToSurvive:
		return NoNode
	case !r.spaces[s.space].runsOn[to]:
		return NoMachine
	case n.room < float64(s.Bytes+s.ChangeBytes):
		return NoRoom
	}
	return unhindered
}

// place picks the node for a replica of s that leaves from, or is new if that is nobody. Its zone
// must have fewer than crowdingBelow of the other voters. With neither a node nor an obstacle, the
// replica should wait for a slot.
func (r *round) place(s *shard, from nodeIndex, crowdingBelow int) (nodeIndex, Obstacle) {
	// ideal is the best node, and ready the best that has a free slot.
	var ideal, ready spot
	obstacle, serving := NoNode, 0
	for i := range r.nodes {
		to := nodeIndex(i)
		if r.nodes[to].serves() {
			serving++
		}
		here := spot{found: true, node: to, crowding: r.crowding(s, r.nodes[to].zone, from)}
		if here.crowding >= crowdingBelow {
			continue
		}
		if o := r.obstacleAt(s, to); o != unhindered {
			// The obstacles are declared in order of how near the node came to taking it.
			obstacle = max(obstacle, o)
			continue
		}
		if r.better(s, here, ideal) {
			ideal = here
		}
		if r.canReceive(to) && r.better(s, here, ready) {
			ready = here
		}
	}
	if !ideal.found {
		return nobody, obstacle
	}
	if to := r.replacement(s, from, ideal.crowding); to != nobody {
		if r.canReceive(to) {
			return to, unhindered
		}
		return nobody, unhindered
	}
	if !ready.found || ready.crowding > ideal.crowding {
		return nobody, unhindered
	}
	// A node that is well over its share would only have to pass the replica on. The wait is short:
	// for a node to be so far over, many must be under.
	count := float64(r.replicas.count[ready.node])
	if r.ofUser(s) && r.apart(count, float64(r.replicas.total)/float64(serving)) && r.apart(count, float64(r.replicas.count[ideal.node])) {
		return nobody, unhindered
	}
	return ready.node, unhindered
}

// spot is a node that could take a replica.
type spot struct {
	found    bool
	node     nodeIndex
	crowding int
}

func (r *round) better(s *shard, a, b spot) bool {
	t := &r.replicas
	switch {
	case !b.found:
		return true
	case a.crowding != b.crowding:
		return a.crowding < b.crowding
	case t.count[a.node] != t.count[b.node]:
		return t.count[a.node] < t.count[b.node]
	}
	return cmp.Or(
		cmp.Compare(t.inSpace[s.space][a.node], t.inSpace[s.space][b.node]),
		cmp.Compare(t.weight[a.node], t.weight[b.node]),
	) < 0
}

// replacement returns the node named to take over from's replicas, unless it cannot take s or
// another node would spread s better over zones.
func (r *round) replacement(s *shard, from nodeIndex, bestCrowding int) nodeIndex {
	if from == nobody {
		return nobody
	}
	to, named := r.byID[r.nodes[from].Replacement]
	if !named || r.obstacleAt(s, to) != unhindered || r.crowding(s, r.nodes[to].zone, from) > bestCrowding {
		return nobody
	}
	return to
}

// mayLead reports whether a voter of s may be given its leadership.
func (r *round) mayLead(s *shard, v nodeIndex) bool {
	return v != s.leader && r.nodes[v].leads() && r.spaces[s.space].runsOn[v]
}

// successor is the voter that should lead s next, or nobody if none may.
func (r *round) successor(s *shard) nodeIndex {
	best := nobody
	for _, v := range s.voters {
		if r.mayLead(s, v) && (best == nobody || r.leaders.count[v] < r.leaders.count[best]) {
			best = v
		}
	}
	return best
}
