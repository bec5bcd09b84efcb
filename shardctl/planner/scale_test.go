package planner

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/shardd/shardd/internal/base"
)

const (
	scaleZones  = 5
	scaleSpaces = 20
)

// upheaval is a settled cluster in five zones, with shards of random sizes and rates, in which a
// tenth of the nodes have just joined and a fiftieth have just died.
func upheaval(tb testing.TB, nodes, shards int) *world {
	rng := rand.New(rand.NewPCG(1, 0))
	w := newWorld(tb, nil)
	// Wider than the defaults, as for a cluster of this size, in proportion to a node's shards.
	w.limits = Limits{MovesPerNode: max(4, shards/nodes/16), ActionsPerRound: max(256, shards/64)}.withDefaults()
	join := func(upTo int) {
		for i := len(w.Nodes); i < upTo; i++ {
			w.Nodes = append(w.Nodes, nodeIn(base.NodeID(i+1), fmt.Sprint(i%scaleZones)))
		}
	}
	old := nodes - nodes/10
	join(old)
	// Each zone deals its nodes from a shuffled deck, which makes the start nearly even but not regular.
	var decks [scaleZones][]int
	for range scaleSpaces {
		w.addSpace(shards/scaleSpaces, 3, func(i int) (voters []base.NodeID) {
			for _, k := range rng.Perm(3) {
				zone := (i + k*(1+i/scaleZones%2)) % scaleZones
				if len(decks[zone]) == 0 {
					decks[zone] = rng.Perm(old / scaleZones)
				}
				voters = append(voters, base.NodeID(decks[zone][0]*scaleZones+zone+1))
				decks[zone] = decks[zone][1:]
			}
			return voters
		})
	}
	w.each(func(_ *Space, s *Shard) { s.Bytes, s.Rate = (32+rng.Uint64N(224))*mib, 20*rng.ExpFloat64() })
	w.settle(1000)
	join(nodes)
	// The dead are all in one zone, so that no shard loses its majority.
	for _, i := range rng.Perm(old / scaleZones)[:nodes/50] {
		w.Nodes[i*scaleZones].Health = Dead
	}
	w.elect()
	w.moves, w.transfers = 0, 0
	return w
}

// fewestMoves is a lower bound on the moves of any planner that ends with no replica on a dead node
// and every live node's replicas within the tolerance of the mean. A move takes one replica off one
// node and puts it on another, so there is one for each that must leave, and for each that must come.
func (w *world) fewestMoves() float64 {
	var total, live, leave, come float64
	holdings := w.holdings()
	for i, h := range holdings {
		total += h.replicas
		if w.Nodes[i].Health == Live {
			live++
		}
	}
	low, high := math.Ceil(total/live*(1-w.limits.CountTolerance)), math.Floor(total/live*(1+w.limits.CountTolerance))
	for i, h := range holdings {
		if w.Nodes[i].Health != Live {
			leave += h.replicas
			continue
		}
		leave += max(h.replicas-high, 0)
		come += max(low-h.replicas, 0)
	}
	return max(leave, come)
}

// recovery is what it took for an upheaval to settle.
type recovery struct {
	rounds int
	// overFewest is the moves made, divided by fewestMoves.
	overFewest float64
	// returns counts the moves of a replica to a node that its shard had left.
	returns int
}

// recoverFrom settles an upheaval and checks the result. plan lets a benchmark time the planner alone.
func recoverFrom(w *world, plan func() Actions) recovery {
	type replica struct {
		shard base.GroupID
		node  base.NodeID
	}
	var r recovery
	fewest, left := w.fewestMoves(), map[replica]bool{}
	for a := plan(); w.carryOut(&a); a = plan() {
		for _, m := range a.Moves {
			left[replica{m.Shard, m.From}] = true
			if left[replica{m.Shard, m.To}] {
				r.returns++
			}
		}
		if r.rounds++; r.rounds == 1000 {
			w.tb.Fatal("it does not settle")
		}
	}
	r.overFewest = float64(w.moves) / fewest
	if r.overFewest > 1.2 {
		w.tb.Errorf("%d moves, where %g might have done", w.moves, fewest)
	}
	if w.fewestMoves() > 0 {
		w.tb.Error("it stopped with replicas lost or uneven")
	}
	w.wantEven("leaders", leadersOf, 0.1)
	w.wantEven("bytes", bytesOf, 0.15)
	return r
}

func TestAnUpheavalSettlesInFewMoves(t *testing.T) {
	w := upheaval(t, 50, 10_000)
	if r := recoverFrom(w, func() Actions { return Plan(&w.Cluster, w.limits) }); r.returns > 0 {
		t.Errorf("%d replicas went back to where they had been", r.returns)
	}
}

// BenchmarkUpheaval times only the planning of one whole recovery. Run it with -benchtime 1x.
func BenchmarkUpheaval(b *testing.B) {
	for _, shards := range []int{50_000, 500_000} {
		b.Run(fmt.Sprintf("nodes=500/shards=%d", shards), func(b *testing.B) {
			b.StopTimer()
			var w *world
			var r recovery
			for range b.N {
				w = upheaval(b, 500, shards)
				r = recoverFrom(w, func() Actions {
					b.StartTimer()
					defer b.StopTimer()
					return Plan(&w.Cluster, w.limits)
				})
			}
			perRound := b.Elapsed().Seconds() / float64(b.N*(r.rounds+1))
			b.ReportMetric(float64(r.rounds), "rounds")
			b.ReportMetric(float64(w.moves), "moves")
			b.ReportMetric(r.overFewest, "moves/fewest")
			b.ReportMetric(float64(r.returns), "returns")
			b.ReportMetric(float64(w.transfers), "transfers")
			b.ReportMetric(perRound*1e3, "ms/round")
			b.ReportMetric(perRound*1e9/float64(shards), "ns/shard/round")
		})
	}
}
