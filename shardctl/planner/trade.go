package planner

import (
	"cmp"
	"math"
	"slices"
)

// sampleSize bounds the shards of one node that are compared for one trade.
const sampleSize = 48

// tradeCount passes one shard. Any would do, so it picks the one that does most for the later goals.
func (e *evener) tradeCount(shards []*shard, from, to nodeIndex) bool {
	candidates := e.sample(shards, from, to, sampleSize)
	if len(candidates) == 0 {
		return false
	}
	t := e.tally
	// If each shard that is yet to pass weighed this much, the weights would meet with the counts.
	ideal := (t.weight[from] - t.weight[to]) / float64(t.count[from]-t.count[to])
	lead := func(s *shard) int32 { return t.inSpace[s.space][from] - t.inSpace[s.space][to] }
	e.cargo.pass(slices.MinFunc(candidates, func(a, b *shard) int {
		return cmp.Or(
			cmp.Compare(t.piling(a.space, from, to), t.piling(b.space, from, to)),
			cmp.Compare(lead(b), lead(a)),
			falseFirst(a.leader == from, b.leader == from), // moving a follower disturbs no client
			cmp.Compare(math.Abs(e.cargo.weight(a)-ideal), math.Abs(e.cargo.weight(b)-ideal)),
		)
	}), from, to, e.countReason)
	return true
}

// exchange passes out from one node to another, and back the other way unless it is nil.
type exchange struct {
	out, back *shard
	// piling is what it adds to the piling of spaces.
	piling int
	// outWeight and backWeight are the two shards' weights.
	outWeight, backWeight float64
}

// tradeSpace takes a shard of a piled space off a node, and disturbs the weights as little as it can.
func (e *evener) tradeSpace(shards []*shard, from, to nodeIndex) bool {
	outs := e.sample(shards, from, to, sampleSize/4)
	if len(outs) == 0 {
		return false
	}
	gap := e.tally.weight[from] - e.tally.weight[to]
	return e.bestExchange(outs, e.sample(e.returnable(from, to), to, from, sampleSize), from, to, EvenSpace,
		func(x exchange) bool { return x.piling < 0 },
		func(a, b exchange) int {
			return cmp.Or(
				falseFirst(a.back != nil, b.back != nil),
				cmp.Compare(a.piling, b.piling),
				cmp.Compare(math.Abs(gap-2*a.net()), math.Abs(gap-2*b.net())),
			)
		})
}

// tradeWeight passes a heavy shard, for a lighter one if the counts require it.
func (e *evener) tradeWeight(shards []*shard, from, to nodeIndex) bool {
	outs := e.byWeight(shards, from, to)
	if len(outs) == 0 {
		return false
	}
	high, low := e.tally.weight[from], e.tally.weight[to]
	gap := high - low
	// At less than this, trading every shard of the node would not close half the gap.
	worthwhile := gap / float64(4*e.tally.count[from])
	// gain is half of what an exchange takes off the sum of squares, for each shard that it passes.
	gain := func(x exchange) float64 {
		if x.back != nil {
			return x.net() * (gap - x.net()) / 2
		}
		return x.net() * (gap - x.net())
	}
	return e.bestExchange(outs, e.byWeight(e.returnable(from, to), to, from), from, to, e.weightReason,
		func(x exchange) bool {
			// Both factors of the gain must stay positive whichever way the weights are wrong.
			return x.piling <= 0 && x.net() >= worthwhile &&
				x.net() > e.noise*(x.outWeight+x.backWeight) && gap-x.net() > e.noise*(high+low)
		},
		func(a, b exchange) int { return cmp.Compare(gain(b), gain(a)) })
}

func (x exchange) net() float64 { return x.outWeight - x.backWeight }

// returnable is the shards that to could give in return, as far as slots and the budget go.
func (e *evener) returnable(from, to nodeIndex) []*shard {
	if e.budget() < 2 || !e.cargo.slotOut(to) || !e.cargo.slotIn(from) {
		return nil
	}
	return e.held[to]
}

// bestExchange makes the least, by compare, of the exchanges that help and that leave the counts as
// even as they were.
func (e *evener) bestExchange(outs, backs []*shard, from, to nodeIndex, why Reason, helps func(exchange) bool, compare func(a, b exchange) int) bool {
	var best exchange
	consider := func(x exchange) {
		if helps(x) && (best.out == nil || compare(x, best) < 0) {
			best = x
		}
	}
	for _, out := range outs {
		alone := exchange{out: out, piling: e.tally.piling(out.space, from, to), outWeight: e.cargo.weight(out)}
		if e.tally.count[from] > e.tally.count[to] {
			consider(alone)
		}
		for _, back := range backs {
			x := exchange{out: out, back: back, outWeight: alone.outWeight, backWeight: e.cargo.weight(back)}
			if back.space != out.space {
				x.piling = alone.piling + e.tally.piling(back.space, to, from)
			}
			consider(x)
		}
	}
	if best.out == nil {
		return false
	}
	e.cargo.pass(best.out, from, to, why)
	if best.back != nil {
		e.cargo.pass(best.back, to, from, why)
	}
	return true
}

// sample returns up to limit of the shards that may pass between two nodes. It strides through them
// by the golden ratio, so that the first few that it meets are from all spaces and all parts of them.
func (e *evener) sample(shards []*shard, from, to nodeIndex, limit int) []*shard {
	n := len(shards)
	if n == 0 {
		return nil
	}
	stride := int(float64(n) / math.Phi)
	for gcd(stride, n) != 1 {
		stride++
	}
	e.samples++
	var found []*shard
	for i, at := 0, e.samples%n; i < n && len(found) < limit; i, at = i+1, (at+stride)%n {
		if s := shards[at]; !s.taken && e.cargo.fits(s, from, to) {
			found = append(found, s)
		}
	}
	return found
}

// byWeight returns a sample that has the heaviest shards that may pass, since a few often carry most
// of the weight, and the whole range of the rest.
func (e *evener) byWeight(shards []*shard, from, to nodeIndex) []*shard {
	all := e.sample(shards, from, to, len(shards))
	if len(all) <= sampleSize {
		return all
	}
	slices.SortStableFunc(all, func(a, b *shard) int { return cmp.Compare(e.cargo.weight(b), e.cargo.weight(a)) })
	const half = sampleSize / 2
	rest := len(all) - half
	for i := range half {
		all[half+i] = all[half+(i+1)*rest/half-1]
	}
	return all[:sampleSize]
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}
