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
// them and splits, merges and moves their shards. The cluster's one space has the machine's name.
// For code that uses another name, use [SimulateSpaces].
//
// A leader may have to run a handler again, so here every handler runs twice, and only the second
// run counts. The first seed is also played again a second later. A handler that does not do the same
// each time is named, since no seed that calls it replays exactly. That fails the test only for an
// FSM, whose replicas must agree.
//
// The seeds are 1 to 5, or only 1 with -short. The environment variable MACHINETEST_SEEDS names
// others, as "7" or "1-1000". A failure prints the command that replays it, which it does exactly
// so long as test makes the same calls and the handlers are deterministic.
func Simulate(t *testing.T, m *machine.Machine, test func(t *testing.T, c *Cluster)) {
	t.Helper()
	Options{}.Simulate(t, m, test)
}

// Simulate is the function [Simulate], with these options.
func (o Options) Simulate(t *testing.T, m *machine.Machine, test func(t *testing.T, c *Cluster)) {
	t.Helper()
	o.SimulateSpaces(t, Spaces{loneSpace(m): m}, test)
}

// SimulateSpaces is [Simulate] for several spaces, which can send each other messages and share transactions.
func SimulateSpaces(t *testing.T, spaces Spaces, test func(t *testing.T, c *Cluster)) {
	t.Helper()
	Options{}.SimulateSpaces(t, spaces, test)
}

// SimulateSpaces is the function [SimulateSpaces], with these options for every space.
func (o Options) SimulateSpaces(t *testing.T, spaces Spaces, test func(t *testing.T, c *Cluster)) {
	t.Helper()
	s := simulation{
		spaces: o.guestsOf(t, spaces), hashed: o.Hashed, test: test, name: t.Name(), unrepeatable: map[*definition.Operation]bool{},
	}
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
	spaces         []sim.GuestSpace
	test           func(*testing.T, *Cluster)
	name           string
	hashed, traced bool
	// unrepeatable is the handlers that have been found not to be deterministic.
	unrepeatable map[*definition.Operation]bool
}

// play runs one seed as a subtest. There is no transcript if that was skipped.
func (s simulation) play(t *testing.T, suffix string, seed sim.Seed, earlier *sim.Transcript) (transcript *sim.Transcript, passed bool) {
	passed = t.Run(fmt.Sprint("seed ", seed, suffix), func(t *testing.T) {
		t.Cleanup(func() {
			if t.Failed() {
				_, _ = fmt.Fprintf(t.Output(), "machinetest: seed %d failed. To replay it and keep a trace, run this in the package's directory:\n\t%s\n", seed, s.replay(seed))
			}
			if t.Failed() && len(s.unrepeatable) > 0 {
				_, _ = fmt.Fprintln(t.Output(), "machinetest: the replay may differ, since the machine is not deterministic.")
			}
		})
		c := &Cluster{t: t, spaces: s.spaces}
		defer c.stop()
		guest := sim.Guest{
			Spaces: s.spaces, Hashed: s.hashed, Earlier: earlier,
			Misfired: misfireLog(t), Panicked: newPanicLog(t).log, Unrepeatable: s.tellUnrepeatable,
			Begin: func(trial *sim.Trial) {
				c.trial = trial
				c.spawn(nil, func() { s.test(t, c) })
			},
		}
		var result sim.Result
		result, transcript = sim.Try(seed, guest, s.trace(t))
		if result.Err != nil {
			_, _ = fmt.Fprintf(t.Output(), "machinetest: %v\n", result.Err)
			t.Fail()
		}
	})
	return transcript, passed
}

// tellUnrepeatable names each handler once. It does not use the test's log, which is not shown if the test passes.
func (s simulation) tellUnrepeatable(m *definition.Machine, handler *definition.Operation, how string) {
	if !s.unrepeatable[handler] {
		s.unrepeatable[handler] = true
		_, _ = fmt.Fprintf(os.Stderr, "machinetest: %s: machine %q is not deterministic: %s.\n"+
			"\tThat is allowed, but a seed's replay will not be exact.\n", s.name, m.Name(), how)
	}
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

// misfireLog logs each failure of a timer once, however often its handler is run.
func misfireLog(t *testing.T) func(timer, key, why string) {
	logged := map[string]bool{}
	return func(timer, key, why string) {
		if line := fmt.Sprintf(misfire, timer, key, why); !logged[line] {
			logged[line] = true
			t.Log(line)
		}
	}
}
