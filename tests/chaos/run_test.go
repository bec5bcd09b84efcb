package chaos

import (
	"os"
	"path/filepath"
	"testing"
)

// seed starts with a wipe, in a space that is not hashed. `make chaos` tries others.
const seed = 1

func TestOneRoundOfFaults(t *testing.T) {
	if testing.Short() {
		t.Skip("runs five processes for a whole round")
	}
	// Not t.TempDir, which would take the logs and the drawing of a failure with it.
	dir, err := os.MkdirTemp("", "shardd-chaos-")
	if err != nil {
		t.Fatal(err)
	}
	options := Options{Dir: dir, Duration: roundTime, Seed: seed, Rate: 2000, Progress: t.Output()}
	tally, err := Run(t.Context(), options)
	if err != nil {
		journal, _ := os.ReadFile(filepath.Join(dir, journalName))
		t.Fatalf("%v\n%s\nThe nodes' logs and data are in %s\nFor the same faults again: %s",
			err, journal, dir, options.Command())
	}
	if len(tally.Faults) == 0 || len(tally.Automatic) == 0 || tally.Verified == 0 || tally.Deposits == 0 || tally.Reads == 0 || tally.NotApplied+tally.Unknown == 0 {
		t.Errorf("seed %d put too little to the test: %v", options.Seed, tally)
	}
	if err := os.RemoveAll(dir); err != nil {
		t.Error(err)
	}
}
