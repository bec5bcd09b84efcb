package machinetest

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/sim"
	"github.com/shardd/shardd/machine"
)

const (
	seedsVariable = "MACHINETEST_SEEDS"
	// A run plays this many seeds unless it is told which.
	defaultSeeds, shortSeeds = 5, 1
)

// Simulate runs test once for each of several seeds, as a subtest, on a new simulated cluster that
// serves m. The nodes run the real engine on a virtual clock, while the seed crashes and partitions
// them and splits, merges and moves their shards.
//
// It fails, and names the command or timer, if a handler writes or returns different things on two
// replicas. It also plays the first seed again a second later and compares the two runs, which
// catches a handler that reads the wall clock in seconds.
//
// The seeds are 1 to 5, or only 1 with -short. The environment variable MACHINETEST_SEEDS names
// others, as "7" or "1-1000". A failure prints the command that replays it, which it does exactly
// so long as test makes the same calls.
func Simulate(t *testing.T, m *machine.Machine, test func(t *testing.T, c *Cluster)) {
	t.Helper()
	s := simulation{machine: engineOf(t, m), test: test, name: t.Name()}
	first, last, err := parseSeeds(os.Getenv(seedsVariable))
	if err != nil {
		t.Fatalf("machinetest: %v", err)
	}
	s.traced = first == last
	earlier, passed := s.play(t, "", first, nil)
	later := time.Now().Add(time.Second)
	for seed := first; passed && seed < last; seed++ {
		_, passed = s.play(t, "", seed+1, nil)
	}
	if passed && earlier != nil {
		time.Sleep(time.Until(later))
		s.play(t, " again", first, earlier)
	}
}

func parseSeeds(text string) (first, last sim.Seed, _ error) {
	text = strings.TrimSpace(text)
	switch {
	case text == "" && testing.Short():
		return 1, shortSeeds, nil
	case text == "":
		return 1, defaultSeeds, nil
	}
	from, to, ranged := strings.Cut(text, "-")
	if !ranged {
		to = from
	}
	low, errLow := strconv.ParseUint(strings.TrimSpace(from), 10, 64)
	high, errHigh := strconv.ParseUint(strings.TrimSpace(to), 10, 64)
	if errLow != nil || errHigh != nil || low > high {
		return 0, 0, fmt.Errorf("%s is %q: give one seed or a range, such as 7 or 1-1000", seedsVariable, text)
	}
	return sim.Seed(low), sim.Seed(high), nil
}

type simulation struct {
	machine *definition.Machine
	test    func(*testing.T, *Cluster)
	name    string
	traced  bool
}

// play runs one seed as a subtest. There is no transcript if that was skipped.
func (s simulation) play(t *testing.T, suffix string, seed sim.Seed, earlier *sim.Transcript) (transcript *sim.Transcript, passed bool) {
	passed = t.Run(fmt.Sprint("seed ", seed, suffix), func(t *testing.T) {
		t.Cleanup(func() {
			if t.Failed() {
				_, _ = fmt.Fprintf(t.Output(), "machinetest: seed %d failed. To replay it and keep a trace, run this in the package's directory:\n\t%s\n", seed, s.replay(seed))
			}
		})
		c := &Cluster{t: t}
		defer c.stop()
		guest := sim.Guest{Machine: s.machine, Earlier: earlier, Misfired: misfireLog(t), Begin: func(trial *sim.Trial) {
			c.trial = trial
			c.spawn(nil, func() { s.test(t, c) })
		}}
		var result sim.Result
		result, transcript = sim.Try(seed, guest, s.trace(t))
		if result.Err != nil {
			_, _ = fmt.Fprintf(t.Output(), "machinetest: %v\n", result.Err)
			t.Fail()
		}
	})
	return transcript, passed
}

func (s simulation) replay(seed sim.Seed) string {
	levels := strings.Split(s.name, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	pattern := strings.ReplaceAll(strings.Join(levels, "/"), "'", `'\''`)
	return fmt.Sprintf("%s=%d go test -run '%s' -v -artifacts", seedsVariable, seed, pattern)
}

// trace returns where the run is to be told in words, or nil.
func (s simulation) trace(t *testing.T) io.Writer {
	if !s.traced {
		return nil
	}
	file, err := os.Create(filepath.Join(t.ArtifactDir(), "trace.txt"))
	if err != nil {
		t.Fatalf("machinetest: %v", err)
	}
	words := bufio.NewWriter(file)
	t.Cleanup(func() {
		if err := errors.Join(words.Flush(), file.Close()); err != nil {
			t.Errorf("machinetest: %v", err)
		}
	})
	return words
}

// misfireLog logs each failure of a timer once, however many replicas report it.
func misfireLog(t *testing.T) func(timer, key, why string) {
	logged := map[string]bool{}
	return func(timer, key, why string) {
		if line := fmt.Sprintf(misfire, timer, key, why); !logged[line] {
			logged[line] = true
			t.Log(line)
		}
	}
}
