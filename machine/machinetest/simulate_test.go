package machinetest_test

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/machinetest"
)

func TestCallsApplyOnceOnACluster(t *testing.T) {
	t.Parallel()
	machinetest.Simulate(t, kv.Machine, func(t *testing.T, c *machinetest.Cluster) {
		store, keys := kv.NewStore(c), []string{"a", "b", "c"}
		for range 3 {
			c.Go(func() {
				for i := range 30 {
					_, err := store.Incr(t.Context(), keys[i%3], 1)
					is(t, err, nil)
				}
			})
		}
		c.Wait()
		var found []string
		for row, err := range c.Scan(t.Context(), machine.ScanRequest{}) {
			is(t, err, nil)
			entry, err := store.Get(t.Context(), row.Key, machine.Read(machine.Lease))
			is(t, err, nil)
			found = append(found, row.Key+"="+string(entry.Value))
		}
		if want := []string{"a=30", "b=30", "c=30"}; !slices.Equal(found, want) {
			t.Errorf("got %v, want %v", found, want)
		}
	})
}

func TestTimersAndWaitsOnACluster(t *testing.T) {
	t.Parallel()
	m := machine.New("clock", machine.Version(2))
	chimes := machine.NewValue[int](m, "chimes")
	chime := machine.NewTimer(m, "chime", func(tx *machine.Tx) error {
		chimes.Set(tx, chimes.Get(tx)+1)
		tx.Again(tx.Now().Add(10 * time.Minute))
		return nil
	})
	wind := machine.NewCommand(m, "wind", func(tx *machine.Tx, _ none) (none, error) {
		chime.Set(tx, tx.Now().Add(10*time.Minute))
		return none{}, nil
	}, machine.Since(2))
	await := machine.NewQuery(m, "await", func(v *machine.View, least int) (int, error) {
		if chimes.Get(v) < least {
			return 0, v.Wait(time.Time{})
		}
		return chimes.Get(v), nil
	})
	machinetest.Simulate(t, m, func(t *testing.T, c *machinetest.Cluster) {
		start := c.Now()
		_, err := wind.Call(t.Context(), c, "k", none{})
		is(t, err, nil)
		if n, err := await.Call(t.Context(), c, "k", 1); err != nil || n != 1 || c.Now().Sub(start).Truncate(time.Minute) != 10*time.Minute {
			t.Errorf("the first chime: got %d, %v after %v", n, err, c.Now().Sub(start))
		}
		ctx, cancel := context.WithCancel(t.Context())
		c.Go(func() {
			c.Sleep(25 * time.Minute)
			cancel()
		})
		_, err = await.Call(ctx, c, "k", 4)
		is(t, err, calling.ErrNotApplied)
		is(t, err, context.Canceled)
		c.Sleep(20 * time.Minute)
		if n, err := await.Call(t.Context(), c, "k", 0); err != nil || n != 5 {
			t.Errorf("after 55 minutes: got %d chimes, %v", n, err)
		}
	})
}

// counter is an FSM. One that is forgetful restores nothing.
type counter struct {
	n         int
	forgetful bool
}

func (c *counter) Apply(machine.Entry, none) (int, error) { c.n++; return c.n, nil }
func (c *counter) Query(string, none) (int, error)        { return c.n, nil }
func (c *counter) Snapshot(w io.Writer) error             { _, err := fmt.Fprint(w, c.n); return err }

func (c *counter) Restore(r io.Reader) error {
	if _, err := fmt.Fscan(r, &c.n); err != nil || !c.forgetful {
		return err
	}
	c.n = 0
	return nil
}

func TestAnFSMOnACluster(t *testing.T) {
	t.Parallel()
	fsm := machine.NewFSM("counter", func() *counter { return &counter{forgetful: os.Getenv(failingVariable) != ""} })
	machinetest.Simulate(t, fsm.Machine, func(t *testing.T, c *machinetest.Cluster) {
		for want := 1; want <= 40; want++ {
			if got, err := fsm.Apply.Call(t.Context(), c, "k", none{}); err != nil || got != want {
				t.Errorf("got %d, %v; want %d", got, err, want)
			}
		}
	})
}

// clocked is an FSM that reads the wall clock's second.
type clocked struct{ counter }

func (*clocked) Apply(machine.Entry, none) (int, error) { return int(time.Now().Unix()), nil }

func TestFailingFSM(t *testing.T) {
	if os.Getenv(failingVariable) == "" {
		t.Skip("fails on purpose")
	}
	fsm := machine.NewFSM("clocked", func() *clocked { return &clocked{} })
	machinetest.Simulate(t, fsm.Machine, func(t *testing.T, c *machinetest.Cluster) {
		_, _ = fsm.Apply.Call(t.Context(), c, "k", none{})
	})
}

func TestAnFSMThatIsNotDeterministicFails(t *testing.T) {
	t.Parallel()
	if output := failing(t, "clock", "1", "-test.run=^TestFailingFSM$"); !strings.Contains(output, `"clocked" is not deterministic: command "apply"`) {
		t.Errorf("the output does not name the command:\n%s", output)
	}
}

func TestARestoreThatForgetsIsCaught(t *testing.T) {
	t.Parallel()
	if output := failing(t, "forgetful", "1-20", "-test.run=^TestAnFSMOnACluster$"); !strings.Contains(output, "Restore must bring back") {
		t.Errorf("the output does not blame Restore:\n%s", output)
	}
}

const failingVariable = "MACHINETEST_FAILING"

func stumble() { panic("the handler's own") }

// TestFailing is run by other tests, in a process of its own. Some of its flaws do not fail it.
func TestFailing(t *testing.T) {
	flaw := os.Getenv(failingVariable)
	if flaw == "" {
		t.Skip("fails on purpose")
	}
	m := machine.New("flawed")
	value := machine.NewValue[string](m, "value")
	late := machine.NewTimer(m, "late", func(tx *machine.Tx) error {
		value.Set(tx, fmt.Sprint(rand.Uint64()))
		return nil
	})
	sound := machine.NewCommand(m, "sound", func(tx *machine.Tx, _ none) (uint64, error) {
		value.Set(tx, "sound")
		return tx.NextRevision(), nil
	})
	runs := 0
	odd := machine.NewCommand(m, "odd", func(tx *machine.Tx, counts map[int]int) (order []int, _ error) {
		switch flaw {
		case "random":
			tx.ExpireAt(tx.Now().Add(time.Hour + rand.N(time.Hour)))
		case "counts":
			runs++
			return []int{runs}, nil
		case "handler":
			stumble()
		case "seconds":
			value.Set(tx, fmt.Sprint(time.Now().Unix()))
		case "timer":
			late.Set(tx, tx.Now().Add(time.Minute))
		case "stuck":
			return nil, tx.Wait(time.Time{})
		case "map":
			for n := range counts {
				order = append(order, n)
			}
		}
		return order, nil
	})
	machinetest.Simulate(t, m, func(t *testing.T, c *machinetest.Cluster) {
		defer c.Sleep(2 * time.Minute)
		c.Go(func() {
			defer c.Now()
			_, _ = sound.Call(t.Context(), c, "other", none{})
		})
		for range 20 {
			_, _ = odd.Call(t.Context(), c, "k", map[int]int{1: 1, 2: 2, 3: 3, 4: 4})
		}
		revision, _ := sound.Call(t.Context(), c, "k", none{})
		switch flaw {
		case "counts":
			if runs >= 2*20 {
				t.Errorf("for 20 calls, its handler ran %d times", runs)
			}
		case "handler":
			t.Error("the calls failed")
		case "fatal":
			c.Sleep(5 * time.Second)
			c.Go(func() { t.Fatalf("saw revision %d at %v", revision, c.Now()) })
		case "panic":
			panic("the test's own")
		case "stray":
			go c.Sleep(time.Second)
			select {}
		}
	})
}

func flawed(t *testing.T, flaw, seeds string, args ...string) (string, error) {
	test := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-test.run=^TestFailing$"}, args...)...)
	test.Env = append(os.Environ(), failingVariable+"="+flaw, "MACHINETEST_SEEDS="+seeds)
	output, err := test.CombinedOutput()
	return string(output), err
}

func failing(t *testing.T, flaw, seeds string, args ...string) string {
	t.Helper()
	output, err := flawed(t, flaw, seeds, args...)
	if err == nil {
		t.Fatalf("the test passed:\n%s", output)
	}
	return output
}

const oddCall = `"odd" on key "k" with argument ` + "`" + `{"1":1,"2":2,"3":3,"4":4}` + "`"

func TestHandlerThatIsNotDeterministicIsNamedAndPasses(t *testing.T) {
	t.Parallel()
	const unlike = `machine "flawed" is not deterministic: command ` + oddCall + " wrote or returned different things "
	for flaw, want := range map[string]string{
		"random":  unlike + "in two runs",
		"map":     unlike + "in two runs",
		"seconds": unlike,
		"timer":   `not deterministic: timer "late" on key "k"`,
		"none":    "",
	} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			output, err := flawed(t, flaw, "3")
			told := strings.Count(output, "replay will not be exact")
			if err != nil || !strings.Contains(output, want) || told != min(len(want), 1) {
				t.Errorf("got %v, and want %q once in:\n%s", err, want, output)
			}
		})
	}
}

func TestFailuresAreExplained(t *testing.T) {
	t.Parallel()
	const replay = `MACHINETEST_SEEDS=3 go test -run '^TestFailing$' -v -artifacts`
	for flaw, wants := range map[string][]string{
		"counts":  {"its handler ran", "is not deterministic: command " + oddCall, replay, "the replay may differ"},
		"handler": {`handler "odd" panicked on key "k": the handler's own`, "machinetest_test.stumble", replay},
		"stuck":   {"no call has returned for 2", oddCall, replay},
		"panic":   {"panic: the test's own", "simulate_test.go", replay},
		"stray":   {"start that with Cluster.Go"},
	} {
		t.Run(flaw, func(t *testing.T) {
			t.Parallel()
			if flaw == "stuck" && testing.Short() {
				t.Skip("simulates a day")
			}
			output := failing(t, flaw, "3")
			for _, want := range wants {
				if !strings.Contains(output, want) {
					t.Errorf("the output lacks %s:\n%s", want, output)
				}
			}
		})
	}
	if output := failing(t, "none", "9-2"); !strings.Contains(output, "such as 7 or 1-1000") {
		t.Errorf("bad seeds were not named:\n%s", output)
	}
}

func TestAReplayRepeatsTheFailureAndKeepsItsTrace(t *testing.T) {
	t.Parallel()
	dir, saw := t.TempDir(), regexp.MustCompile("saw revision .*")
	first, second := failing(t, "fatal", " 4 - 6 "), failing(t, "fatal", "4", "-test.v", "-test.artifacts", "-test.outputdir="+dir)
	if saw.FindString(first) == "" || saw.FindString(first) != saw.FindString(second) || !strings.Contains(first, "MACHINETEST_SEEDS=4 go test") {
		t.Errorf("the failure was\n%s\nand its replay\n%s", first, second)
	}
	kept := regexp.MustCompile(`=== ARTIFACTS \S+ (.*)`).FindStringSubmatch(second)
	if kept == nil {
		t.Fatalf("the replay does not say where its trace is:\n%s", second)
	}
	trace, err := os.ReadFile(filepath.Join(kept[1], "trace.txt"))
	is(t, err, nil)
	for _, want := range []string{`starts "odd" on key "k"`, "fault: ", "operation "} {
		if !strings.Contains(string(trace), want) {
			t.Errorf("the trace lacks %q", want)
		}
	}
}
