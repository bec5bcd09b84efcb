package machinetest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

type callerAndScanner interface {
	machine.Caller
	machine.Scanner
}

func TestOptionsChooseTheVersionAndTheOrder(t *testing.T) {
	t.Parallel()
	m := machine.New("m", machine.Version(3))
	value := machine.NewValue[int](m, "value")
	mark := func(tx *machine.Tx, _ none) (int, error) {
		value.Set(tx, 1)
		return tx.Version(), nil
	}
	second, third := machine.NewCommand(m, "second", mark, machine.Since(2)), machine.NewCommand(m, "third", mark, machine.Since(3))
	check := func(t *testing.T, space callerAndScanner) {
		want := strings.Split("a b c d e f g h", " ")
		for _, key := range want {
			if version, err := second.Call(t.Context(), space, key, none{}); err != nil || version != 2 {
				t.Fatalf("the handler saw version %d, %v", version, err)
			}
		}
		_, err := third.Call(t.Context(), space, "k", none{})
		is(t, err, calling.ErrNotApplied)
		says(t, err, `"third" needs version 3 of machine "m", and the space is at version 2`)

		hashed := base.Space{Hashed: true}
		slices.SortFunc(want, func(a, b string) int { return strings.Compare(string(hashed.Position(a)), string(hashed.Position(b))) })
		var got []string
		for row, err := range space.Scan(t.Context(), machine.ScanRequest{}) {
			is(t, err, nil)
			got = append(got, row.Key)
		}
		if !slices.Equal(got, want) || slices.IsSorted(got) {
			t.Errorf("the scan gave %q, want %q", got, want)
		}
	}
	options := machinetest.Options{Version: 2, Hashed: true}
	check(t, options.New(t, m))
	options.Simulate(t, m, func(t *testing.T, c *machinetest.Cluster) { check(t, c) })
	if version, err := third.Call(t.Context(), machinetest.New(t, m), "k", none{}); err != nil || version != 3 {
		t.Errorf("with no options the handler saw version %d, %v", version, err)
	}
}

// listener is a test that keeps what it is told.
type listener struct {
	testing.TB
	heard string
}

func (l *listener) Logf(format string, args ...any) { l.heard += fmt.Sprintf(format, args...) }

func (l *listener) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

func TestVersionThatTheMachineLacksIsRefused(t *testing.T) {
	defer func() {
		if cause := fmt.Sprint(recover()); !strings.Contains(cause, `Options.Version is 2, and machine "m" has versions 1 to 1`) {
			t.Errorf("got %s", cause)
		}
	}()
	machinetest.Options{Version: 2}.New(&listener{TB: t}, machine.New("m"))
}

func TestPanicIsLoggedOnceWithItsStack(t *testing.T) {
	m, log := machine.New("m"), &listener{TB: t}
	trip := machine.NewCommand(m, "trip", func(*machine.Tx, none) (none, error) {
		stumble()
		return none{}, nil
	})
	space := machinetest.New(log, m)
	for range 2 {
		_, err := trip.Call(t.Context(), space, "k", none{})
		says(t, err, "the handler's own")
	}
	for _, want := range []string{`handler "trip" panicked on key "k": the handler's own`, "machinetest_test.stumble", "options_test.go:"} {
		if strings.Count(log.heard, want) != 1 || strings.Contains(log.heard, "testing.tRunner") {
			t.Errorf("want %q once, and no frame of the caller's, in:\n%s", want, log.heard)
		}
	}
}
