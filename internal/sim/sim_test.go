package sim

import (
	"io"
	"testing"
)

// fixedSeeds is how many seeds, from 1, every test run plays. A short run is for the race detector,
// which slows the simulator tenfold and has only Pebble's goroutines to watch.
const fixedSeeds, shortSeeds = 120, 3

// foundBugs is each seed that has ever found a bug, with what that was.
var foundBugs = map[Seed]string{
	52:     "a node was removed although a space needed it",
	146:    "a drain that had become impossible never ended",
	215:    "a move to a node that can send but not receive never ended",
	581:    "the same, with two learners",
	109001: "a frozen replica that thawed after its space was dropped was never deleted",
	400327: "a call that timed out gave another call's refusal as its cause",
	403335: "leadership bounced for ever off a node whose clock was wrong",
	415018: "an upgrade waited for ever for a node that could send but not receive",
	420685: "a snapshot made a replica skip a split that it had logged, which left the right half one copy",
	434578: "the controller ignored a leader whose node had reported the same term before a crash",
}

func check(t *testing.T, result Result) {
	t.Helper()
	if result.Err != nil {
		t.Errorf("seed %d failed %v\nreplay: make sim SEED=%d SEEDS=1", result.Seed, result.Err, result.Seed)
	}
}

func TestFixedSeeds(t *testing.T) {
	t.Parallel()
	last := Seed(fixedSeeds)
	if testing.Short() {
		last = shortSeeds
	}
	for seed := Seed(1); seed <= last && !t.Failed(); seed++ {
		check(t, Run(seed, nil))
	}
}

func TestSeedsThatFoundBugs(t *testing.T) {
	t.Parallel()
	for seed, bug := range foundBugs {
		t.Run(bug, func(t *testing.T) { check(t, Run(seed, nil)) })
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
