package machinetest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

var (
	carts     = machine.New("carts")
	cartCount = machine.NewValue[int](carts, "count")
	cartLines = machine.NewTable[int, string](carts, "lines")

	addLine = machine.NewCommand(carts, "add", func(tx *machine.Tx, item string) (int, error) {
		n := cartCount.Get(tx) + 1
		cartCount.Set(tx, n)
		cartLines.Set(tx, n, item)
		if item == "junk" {
			return 0, errors.New("junk")
		}
		return n, nil
	})
	dropLine = machine.NewCommand(carts, "drop", func(tx *machine.Tx, line int) (struct{}, error) {
		cartLines.Delete(tx, line)
		return struct{}{}, nil
	})
	startOver = machine.NewCommand(carts, "start-over", func(tx *machine.Tx, item string) (struct{}, error) {
		tx.DeleteKey()
		cartLines.Set(tx, 1, item)
		return struct{}{}, nil
	})
	giveLine = machine.NewCommand(carts, "give", func(tx *machine.Tx, to string) (struct{}, error) {
		addLine.Send(tx, "", to, "gift")
		return struct{}{}, nil
	})
	nudge = machine.NewTimer(carts, "nudge", func(tx *machine.Tx) error {
		cartCount.Delete(tx)
		return nil
	})
	abandon = machine.NewCommand(carts, "abandon", func(tx *machine.Tx, _ struct{}) (struct{}, error) {
		nudge.Set(tx, tx.Now().Add(time.Minute))
		tx.ExpireAt(tx.Now().Add(2 * time.Minute))
		return struct{}{}, nil
	})

	keeping = machinetest.Options{KeepChanges: time.Hour}
)

func describeChange(t *testing.T, c machine.Change) string {
	t.Helper()
	text := c.Key + " " + c.Operation
	count, err := cartCount.Changed(c)
	is(t, err, nil)
	lines, err := cartLines.Changed(c)
	is(t, err, nil)
	switch {
	case c.Deleted:
		return text + " deleted"
	case c.Cleared:
		text += " cleared"
	}
	if count != nil {
		text += fmt.Sprintf(" count%v", *count)
	}
	return text + fmt.Sprint(" ", lines)
}

// readChanges reads to the end, and returns the last cursor too.
func readChanges(t *testing.T, f machine.Feed, req machine.ChangesRequest) (all []machine.Change, _ machine.Cursor, _ error) {
	for batch, err := range f.Changes(t.Context(), req) {
		if err != nil {
			return all, req.From, err
		}
		all, req.From = append(all, batch.Changes...), batch.Cursor()
	}
	return all, req.From, nil
}

func wantChanges(t *testing.T, f machine.Feed, req machine.ChangesRequest, want ...string) machine.Cursor {
	t.Helper()
	all, cursor, err := readChanges(t, f, req)
	is(t, err, nil)
	var got []string
	latest := map[string]uint64{}
	for _, c := range all {
		if c.Revision <= latest[c.Key] {
			t.Errorf("key %q went from revision %d to %d", c.Key, latest[c.Key], c.Revision)
		}
		got, latest[c.Key] = append(got, describeChange(t, c)), c.Revision
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n\t%s\nwant\n\t%s", strings.Join(got, "\n\t"), strings.Join(want, "\n\t"))
	}
	return cursor
}

func TestEveryKindOfWriteIsOneChange(t *testing.T) {
	s := keeping.New(t, carts)
	do(t, addLine, s, "ann", "tea")
	_, _ = addLine.Call(t.Context(), s, "ann", "junk") // It fails, and so is no change.
	do(t, giveLine, s, "bob", "ann")
	for _, outcome := range []error{errors.New("aborted"), nil} {
		is(t, s.Transact(t.Context(), func(tx machine.Txn) error {
			do(t, addLine, tx.Space(carts.Name()), "cat", "fish")
			do(t, addLine, tx.Space(carts.Name()), "ann", "rice")
			do(t, dropLine, tx.Space(carts.Name()), "ann", 1)
			return outcome
		}), outcome)
	}
	do(t, startOver, s, "ann", "salt")
	do(t, abandon, s, "ann", struct{}{})
	s.Advance(3 * time.Minute)
	do(t, addLine, s, "ann", "jam")
	wantChanges(t, s, machine.ChangesRequest{Keys: machine.OnlyKey("ann"), From: machine.FromOldest},
		"ann add count{1 false} [{1 tea false}]",
		"ann add count{2 false} [{2 gift false}]",
		"ann add count{3 false} [{3 rice false}]",
		"ann drop [{1  true}]",
		"ann start-over cleared count{0 true} [{1 salt false}]",
		"ann nudge count{0 true} []",
		"ann (expiry) deleted",
		"ann add count{1 false} [{1 jam false}]")
}

func TestAFeedStartsWhereItIsTold(t *testing.T) {
	s := machinetest.Options{KeepChanges: time.Hour, Hashed: true}.New(t, carts)
	do(t, addLine, s, "ann", "tea")
	do(t, addLine, s, "ann", "rice")
	do(t, addLine, s, "bob", "jam")
	keys := machine.Prefix("a")
	now := wantChanges(t, s, machine.ChangesRequest{Keys: keys, From: " Now\r\n"})
	snapshot := wantChanges(t, s, machine.ChangesRequest{Keys: keys, From: machine.FromSnapshot}, "ann  count{2 false} [{1 tea false} {2 rice false}]")
	do(t, dropLine, s, "ann", 2)
	do(t, dropLine, s, "bob", 1)
	for _, cursor := range []machine.Cursor{now, snapshot + "\n"} {
		end := wantChanges(t, s, machine.ChangesRequest{Keys: keys, From: cursor}, "ann drop [{2  true}]")
		wantChanges(t, s, machine.ChangesRequest{Keys: keys, From: end})
	}
	for want, req := range map[string]machine.ChangesRequest{
		`made for the prefix "a", and not for all keys`: {From: now},
		"nor a whole cursor":                            {Keys: keys, From: now[:len(now)-2]},
		"say where":                                     {},
	} {
		if _, _, err := readChanges(t, s, req); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAFeedFailsByNameAndNeverSkips(t *testing.T) {
	_, _, err := readChanges(t, machinetest.New(t, carts), machine.ChangesRequest{From: machine.FromNow})
	is(t, err, machine.ErrChangesNotKept)

	s := keeping.New(t, carts)
	before := wantChanges(t, s, machine.ChangesRequest{From: machine.FromNow})
	do(t, addLine, s, "ann", "tea")
	s.Advance(59 * time.Minute)
	after := wantChanges(t, s, machine.ChangesRequest{From: before}, "ann add count{1 false} [{1 tea false}]")
	s.Advance(11 * time.Minute)
	do(t, addLine, s, "bob", "jam")
	_, _, err = readChanges(t, s, machine.ChangesRequest{From: before})
	is(t, err, machine.ErrCursorTooOld)
	for _, from := range []machine.Cursor{after, machine.FromOldest} {
		wantChanges(t, s, machine.ChangesRequest{From: from}, "bob add count{1 false} [{1 jam false}]")
	}
	_, _, err = readChanges(t, keeping.New(t, carts), machine.ChangesRequest{From: after})
	is(t, err, machine.ErrOtherHistory)
}

func TestChangesAndKeysThatAreLargerThanAPageComeWhole(t *testing.T) {
	s := keeping.New(t, carts)
	const lines, lineBytes = 3, 300 << 10
	for range lines {
		do(t, addLine, s, "ann", strings.Repeat("x", lineBytes))
	}
	for _, from := range []machine.Cursor{machine.FromOldest, machine.FromSnapshot} {
		all, _, err := readChanges(t, s, machine.ChangesRequest{From: from})
		is(t, err, nil)
		bytes := 0
		for _, c := range all {
			rows, err := cartLines.Changed(c)
			is(t, err, nil)
			for _, row := range rows {
				bytes += len(row.Value)
			}
		}
		if bytes != lines*lineBytes {
			t.Errorf("from %s came %d bytes, want %d", from, bytes, lines*lineBytes)
		}
	}
}

func TestAFollowerWaitsForTheNextChange(t *testing.T) {
	s := keeping.New(t, carts)
	ctx, cancel := context.WithCancel(t.Context())
	got, ended := make(chan string), make(chan error)
	go func() {
		for batch, err := range s.Changes(ctx, machine.ChangesRequest{From: machine.FromNow, Follow: true}) {
			if err != nil {
				ended <- err
			}
			for _, c := range batch.Changes {
				got <- c.Key
			}
		}
	}()
	for _, key := range []string{"ann", "bob"} {
		s.AwaitWaiting(1)
		do(t, addLine, s, key, "tea")
		if changed := <-got; changed != key {
			t.Errorf("got %q, want %q", changed, key)
		}
	}
	cancel()
	is(t, <-ended, context.Canceled)
}

func TestASimulatedFeedGivesEachChangeOnce(t *testing.T) {
	t.Setenv("MACHINETEST_SEEDS", "1-2")
	keeping.Simulate(t, carts, func(t *testing.T, c *machinetest.Cluster) {
		const keys, adds = 3, 5
		for key := range keys {
			c.Go(func() {
				for range adds {
					do(t, addLine, c, fmt.Sprint(key), "tea")
				}
			})
		}
		counts, total := map[string]int{}, 0
		for from := machine.FromOldest; total < keys*adds; {
			for batch, err := range c.Changes(t.Context(), machine.ChangesRequest{From: from, Follow: true}) {
				is(t, err, nil)
				for _, change := range batch.Changes {
					counts[change.Key], total = counts[change.Key]+1, total+1
					if count, err := cartCount.Changed(change); err != nil || count.Value != counts[change.Key] {
						t.Fatalf("change %d of key %q has the count %v, %v", counts[change.Key], change.Key, count, err)
					}
				}
				from = batch.Cursor()
				if len(batch.Changes) > 0 {
					break
				}
			}
		}
	})
}
