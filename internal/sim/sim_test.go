package sim

import (
	"io"
	"runtime/debug"
	"testing"

	"github.com/shardd/shardd/internal/testkit/long"
)

// These are how many seeds, from 1, a test run plays. A short run is for the race detector, which slows the simulator
// tenfold and has only Pebble's goroutines to watch.
const shortSeeds, usualSeeds, longSeeds = 3, 30, 120

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // Runs are small and short, so collecting often is most of their cost.
	m.Run()
}

func check(t *testing.T, result Result) {
	t.Helper()
	if result.Err != nil {
		t.Errorf("seed %d failed %v\nreplay: make sim SEED=%d SEEDS=1", result.Seed, result.Err, result.Seed)
	}
}

func TestFixedSeeds(t *testing.T) {
	t.Parallel()
	last := Seed(usualSeeds)
	if testing.Short() {
		last = shortSeeds
	} else if long.Wanted() {
		last = longSeeds
	}
	for seed := Seed(1); seed <= last && !t.Failed(); seed++ {
		check(t, Run(seed, nil))
	}
}

func TestASeedGivesOneTrace(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("plays many seeds twice")
	}
	seen := map[uint64]Seed{}
	for seed := Seed(1001); seed <= 1006; seed++ {
		quiet, read := Run(seed, nil), Run(seed, io.Discard)
		check(t, quiet)
		if quiet.Hash != read.Hash {
			t.Errorf("seed %d gave trace %016x, and then %016x", seed, quiet.Hash, read.Hash)
		}
		if other, same := seen[quiet.Hash]; same {
			t.Errorf("seeds %d and %d gave the same trace", other, seed)
		}
		seen[quiet.Hash] = seed
	}
}
