package planner

import (
	"cmp"
	"slices"
)

// maxPartners is how many nodes a full one tries in vain before it gives up for the round. Each try
// reads the shards of both.
const maxPartners = 8

// evener evens out one cargo: first its count on each node, then each space's, then its weight.
type evener struct {
	*round
	cargo cargo
	tally *tally
	// members are the nodes that share the cargo.
	members []nodeIndex
	// held is by node: the spare shards that it had when evening began, in order of space.
	held [][]*shard
	// samples counts calls to sample, so that each starts at another place.
	samples int

	countReason, weightReason Reason
	// noise is the fraction by which any weight may be wrong.
	noise float64
	// minGap is a difference in weight that is too small to act on.
	minGap float64
}

func (r *round) newEvener(c cargo, t *tally, member func(*node) bool) *evener {
	e := &evener{round: r, cargo: c, tally: t, held: make([][]*shard, len(r.nodes))}
	for i := range r.nodes {
		if member(&r.nodes[i]) {
			e.members = append(e.members, nodeIndex(i))
			e.held[i] = make([]*shard, 0, t.count[i])
		}
	}
	r.setCeilings(t, e.members)
	return e
}

// goal is one thing to make even.
type goal struct {
	// level is how much of it a node has.
	level func(nodeIndex) float64
	// uneven reports whether two levels are far enough apart to act on.
	uneven func(high, low float64) bool
	// shards are those that a node could give up to lower its level.
	shards func(nodeIndex) []*shard
	// trade brings two nodes closer with some of from's shards, if it can.
	trade func(shards []*shard, from, to nodeIndex) bool
}

// run turns to a goal only when those before it are at rest. Their actions are chosen with the later
// goals in mind, and mostly leave them nothing to do.
func (e *evener) run() {
	all := func(n nodeIndex) []*shard { return e.held[n] }
	if e.pursue(goal{
		level:  func(n nodeIndex) float64 { return float64(e.tally.count[n]) },
		uneven: e.apart, shards: all, trade: e.tradeCount,
	}) {
		return
	}
	working := false
	for space, counts := range e.tally.inSpace {
		if slices.ContainsFunc(e.members, func(n nodeIndex) bool { return counts[n] > e.tally.ceiling[space] }) {
			working = e.pursue(e.spaceGoal(int32(space))) || working
		}
	}
	if working {
		return
	}
	e.pursue(goal{
		level:  func(n nodeIndex) float64 { return e.tally.weight[n] },
		uneven: func(high, low float64) bool { return high-low > max(e.minGap, e.noise*(high+low)) },
		shards: all, trade: e.tradeWeight,
	})
}

func (e *evener) spaceGoal(space int32) goal {
	bySpace := func(s *shard, space int32) int { return cmp.Compare(s.space, space) }
	return goal{
		level:  func(n nodeIndex) float64 { return float64(e.tally.inSpace[space][n]) },
		uneven: func(high, low float64) bool { return high > float64(e.tally.ceiling[space]) && e.apart(high, low) },
		shards: func(n nodeIndex) []*shard {
			start, _ := slices.BinarySearchFunc(e.held[n], space, bySpace)
			end, _ := slices.BinarySearchFunc(e.held[n], space+1, bySpace)
			return e.held[n][start:end]
		},
		trade: e.tradeSpace,
	}
}

// pursue trades from the fullest node to the emptiest that it can, again and again. In that order no
// node gives what it must later get back. It reports whether it acted or is waiting for slots.
func (e *evener) pursue(g goal) (working bool) {
	emptierFirst := func(a, b nodeIndex) int { return cmp.Or(cmp.Compare(g.level(a), g.level(b)), cmp.Compare(a, b)) }
	order := slices.SortedFunc(slices.Values(e.members), emptierFirst)
	givers := slices.Clone(order)
	// stalled is by pool: its fullest node with no free slot. Much emptier ones let it go first.
	stalled := slices.Repeat([]nodeIndex{nobody}, e.pools)
	for len(givers) > 0 && e.budget() > 0 {
		from := givers[len(givers)-1]
		givers = givers[:len(givers)-1]
		if !g.uneven(g.level(from), g.level(order[0])) {
			break
		}
		ahead := &stalled[e.nodes[from].pool]
		if *ahead != nobody && g.uneven(g.level(*ahead), g.level(from)) {
			continue
		}
		if !e.cargo.slotOut(from) {
			working = true
			if *ahead == nobody {
				*ahead = from
			}
			continue
		}
		to, waiting := e.give(g, from, order)
		working = working || waiting || to != nobody
		if to != nobody {
			order, givers = reinsert(order, from, to, emptierFirst), reinsert(givers, from, to, emptierFirst)
		}
	}
	return working
}

// give makes one trade with the emptiest node that will have it, and returns that node or nobody.
func (e *evener) give(g goal, from nodeIndex, order []nodeIndex) (_ nodeIndex, waiting bool) {
	shards := g.shards(from)
	reaches := e.cargo.reach(shards, from)
	// stalled is by pool: its emptiest node with no free slot. Much fuller ones let it go first.
	stalled := slices.Repeat([]nodeIndex{nobody}, e.pools)
	tries := 0
	for _, to := range order {
		if tries == maxPartners || !g.uneven(g.level(from), g.level(to)) {
			break
		}
		switch ahead := &stalled[e.nodes[to].pool]; {
		case !e.cargo.accepts(to):
		case *ahead != nobody && g.uneven(g.level(to), g.level(*ahead)):
		case !e.cargo.slotIn(to):
			waiting = true
			if *ahead == nobody {
				*ahead = to
			}
		case !reaches(to):
		case g.trade(shards, from, to):
			return to, waiting
		default:
			tries++
		}
	}
	return nobody, waiting
}

// reinsert puts a and b where they now belong in a list that is otherwise sorted.
func reinsert(list []nodeIndex, a, b nodeIndex, compare func(a, b nodeIndex) int) []nodeIndex {
	list = slices.DeleteFunc(list, func(n nodeIndex) bool { return n == a || n == b })
	for _, n := range [...]nodeIndex{a, b} {
		at, _ := slices.BinarySearchFunc(list, n, compare)
		list = slices.Insert(list, at, n)
	}
	return list
}
