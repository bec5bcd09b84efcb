package planner

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/shardd/shardd/internal/base"
)

func TestAFourthNodeGetsItsShare(t *testing.T) {
	for _, shards := range []int{4, 8, 12, 16, 32, 40, 41, 50, 63, 100, 1000} {
		t.Run(fmt.Sprint(shards), func(t *testing.T) {
			w := newWorld(t, plainNodes(4))
			w.addSpace(shards, 3, inTurn(3))
			w.each(func(_ *Space, s *Shard) { s.Bytes, s.Rate = 100*mib, 200 })
			w.settle(shards)
			w.wantEven("replicas", replicasOf, 0.1)
			w.wantEven("leaders", leadersOf, 0.1)
			if got := w.holdings()[3].replicas; float64(w.moves) != got {
				t.Errorf("%d moves gave it %g replicas", w.moves, got)
			}
		})
	}
}

func TestANewNodeSharesWithItsOwnZone(t *testing.T) {
	w := newWorld(t, nodesIn("a", "b", "c", "a"))
	w.addSpace(40, 3, inTurn(3))
	w.settle(20)
	for i, want := range []float64{20, 40, 40, 20} {
		if got := w.holdings()[i].replicas; got != want {
			t.Errorf("node %d has %g replicas, want %g", i+1, got, want)
		}
	}
	w.wantEven("leaders", leadersOf, 0.1)
}

func TestNodesThatCanTakeNothingHoldNobodyUp(t *testing.T) {
	w := newWorld(t, plainNodes(24))
	w.addSpace(40, 3, inTurn(3))
	for id := base.NodeID(4); id < 14; id++ {
		w.node(id).Machines, w.node(id+10).DiskFull = nil, true
	}
	w.settle(20)
	if got := w.holdings()[23].replicas; got != 30 {
		t.Errorf("the one useful new node has %g replicas, want 30", got)
	}
}

func TestPiledSpacesAreSpread(t *testing.T) {
	w := newWorld(t, plainNodes(6))
	w.addSpace(24, 3, inTurn(3))
	w.addSpace(24, 3, on(4, 5, 6))
	w.settle(40)
	for _, sp := range w.Spaces {
		w.wantEven("a space's replicas", replicasOf, 0.1, sp.ID)
		w.wantEven("a space's leaders", leadersOf, 0.1, sp.ID)
	}
}

func TestBytesAreEvenedWhereCountsAlreadyAre(t *testing.T) {
	w := newWorld(t, plainNodes(6))
	w.addSpace(36, 3, inTurn(6))
	w.each(func(_ *Space, s *Shard) {
		if s.Leader == 1 || s.Leader == 2 {
			s.Bytes = 200 * mib
		}
	})
	w.settle(20)
	w.wantEven("bytes", bytesOf, 0.1)
	w.wantEven("replicas", replicasOf, 0)
}

func TestLoadIsEvenedWhereCountsAlreadyAre(t *testing.T) {
	for _, shards := range []int{9, 3000} {
		w := newWorld(t, plainNodes(3))
		sp := w.addSpace(shards, 3, inTurn(3))
		sp.Shards[0].Rate, sp.Shards[3].Rate, sp.Shards[6].Rate = 5000, 5000, 5000
		w.settle(5)
		w.wantEven("load", loadOf, 0)
		w.wantEven("leaders", leadersOf, 0)
	}
}

func TestWhatIsLeftAlone(t *testing.T) {
	for _, c := range []struct {
		name  string
		given func(*Space, *Shard)
	}{
		{"pinned", func(_ *Space, s *Shard) { s.Pinned = true }},
		{"lately moved", func(_ *Space, s *Shard) { s.SinceMove = 0 }},
		{"the controller", func(sp *Space, _ *Shard) { sp.ID = base.ControllerSpace }},
	} {
		w := newWorld(t, plainNodes(5))
		w.addSpace(10, 3, on(1, 2, 3))
		w.each(c.given)
		if got := describe(Plan(&w.Cluster, Limits{})); got != "" {
			t.Errorf("%s: %s", c.name, got)
		}
	}
}

// shake returns a function that sets each shard's rate and size anew, around what they are now and
// just within the noise that the default tolerances allow for.
func (w *world) shake(rng *rand.Rand) func() {
	var truth []Shard
	w.each(func(_ *Space, s *Shard) { truth = append(truth, *s) })
	return func() {
		shards := w.byID()
		for _, s := range truth {
			shards[s.ID].Rate = s.Rate * (1 + 0.13*(2*rng.Float64()-1))
			shards[s.ID].Bytes = uint64(float64(s.Bytes) * (1 + 0.045*(2*rng.Float64()-1)))
		}
	}
}

func TestNoiseMovesNothingInAnEvenCluster(t *testing.T) {
	forSeeds(t, 30, func(t *testing.T, rng *rand.Rand) {
		w := newWorld(t, plainNodes(4+rng.IntN(5)))
		w.addSpace(200, 3, inTurn(3))
		w.each(func(_ *Space, s *Shard) { s.Bytes, s.Rate = (50+rng.Uint64N(100))*mib, 500+1000*rng.Float64() })
		w.settle(200)
		shake := w.shake(rng)
		for range 30 {
			shake()
			if got := describe(Plan(&w.Cluster, Limits{})); got != "" {
				t.Fatal(got)
			}
		}
	})
}

func TestAFourthNodeGetsItsShareOfAnyMix(t *testing.T) {
	forSeeds(t, 50, func(t *testing.T, rng *rand.Rand) {
		w := newWorld(t, plainNodes(4))
		w.lag = rng
		w.addSpace(40, 3, inTurn(3)) // with fewer, one leader is over a tenth of a share
		for range rng.IntN(5) {
			w.addSpace(1+rng.IntN(30), 3, on(1, 2, 3))
		}
		w.each(func(_ *Space, s *Shard) { s.Bytes, s.Rate = uint64(50*mib*rng.ExpFloat64()), 300*rng.ExpFloat64() })
		w.settle(200)
		w.wantEven("replicas", replicasOf, 0.1)
		w.wantEven("leaders", leadersOf, 0.1)
	})
}
