package planner

import "math"

// tally is what each node has of users' shards: their replicas, or their leaderships.
type tally struct {
	// count and weight are by node. Weight is bytes for replicas, and calls a second for leaders.
	count  []int
	weight []float64
	total  int
	// inSpace is by space, then node.
	inSpace [][]int32
	// ceiling is by space: a node with more than this has that space piled on it. Moves and
	// transfers do not change it.
	ceiling []int32
}

func (r *round) newTally() tally {
	t := tally{count: make([]int, len(r.nodes)), weight: make([]float64, len(r.nodes))}
	for range r.spaces {
		t.inSpace = append(t.inSpace, make([]int32, len(r.nodes)))
	}
	return t
}

func (r *round) countReplica(s *shard, n nodeIndex, by int) {
	if n != nobody && r.ofUser(s) {
		r.replicas.add(s, n, by, float64(s.Bytes))
	}
}

func (r *round) countLeader(s *shard, n nodeIndex, by int) {
	if n != nobody && r.ofUser(s) {
		r.leaders.add(s, n, by, s.Rate)
	}
}

func (t *tally) add(s *shard, n nodeIndex, by int, weight float64) {
	t.count[n] += by
	t.total += by
	t.weight[n] += float64(by) * weight
	t.inSpace[s.space][n] += int32(by)
}

// setCeilings allows a space twice the tolerance of the whole: its counts are smaller, and the slack
// lets bytes and load be evened by exchanges between spaces.
func (r *round) setCeilings(t *tally, members []nodeIndex) {
	t.ceiling = make([]int32, len(r.spaces))
	for i := range r.spaces {
		var total, hosts float64
		for _, count := range t.inSpace[i] {
			total += float64(count)
		}
		for _, n := range members {
			if r.spaces[i].runsOn[n] {
				hosts++
			}
		}
		share := total / max(hosts, 1)
		t.ceiling[i] = int32(max(math.Ceil(share), share*(1+2*r.limits.CountTolerance)))
	}
}

// piling is how much passing a shard of a space between two nodes would add to the sum of the
// squares of their counts beyond its ceiling.
func (t *tally) piling(space int32, from, to nodeIndex) int {
	pile := func(count int32) int {
		over := int(max(count-t.ceiling[space], 0))
		return over * over
	}
	a, b := t.inSpace[space][from], t.inSpace[space][to]
	return pile(a-1) - pile(a) + pile(b+1) - pile(b)
}

// apart reports whether two counts differ by enough to act on. Passing one on then lowers the sum of
// their squares.
func (r *round) apart(high, low float64) bool {
	return high-low > max(1, high*r.limits.CountTolerance)
}
