package chaos

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/shardd/shardd/internal/testkit/long"
)

// seed starts with a wipe, in a space that is not hashed. `make chaos` tries others.
const seed = 1

func TestOneRoundOfFaults(t *testing.T) {
	long.Test(t)
	tally := play(t, Options{Duration: roundTime, Seed: seed, Rate: 2000})
	if len(tally.Faults) == 0 || len(tally.Automatic) == 0 || tally.Verified == 0 || tally.Deposits == 0 || tally.Reads == 0 || tally.NotApplied+tally.Unknown == 0 {
		t.Errorf("seed %d put too little to the test: %v", seed, tally)
	}
}

func TestBankKeepsItsBooksUnderFaults(t *testing.T) {
	tally := play(t, Options{Bank: true, Duration: roundTime / 3, Seed: seed, Rate: 500})
	if tally.Faults["kill all"] == 0 || tally.Verified == 0 || tally.Business["messages"] == 0 || tally.Business["backups restored"] == 0 {
		t.Errorf("seed %d put too little to the test: %v", seed, tally)
	}
}

// play makes a run, and keeps its directory only if the test fails.
func play(t *testing.T, options Options) Tally {
	if testing.Short() {
		t.Skip("runs five processes for a whole round")
	}
	// Not t.TempDir, which would take the logs and the drawing of a failure with it.
	dir, err := os.MkdirTemp("", "shardd-chaos-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if t.Failed() {
			journal, _ := os.ReadFile(filepath.Join(dir, journalName))
			t.Logf("%s\nThe nodes' logs and data are in %s\nFor the same faults again: %s", journal, dir, options.Command())
		} else if err := os.RemoveAll(dir); err != nil {
			t.Error(err)
		}
	})
	options.Dir, options.Progress = dir, t.Output()
	tally, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	return tally
}
