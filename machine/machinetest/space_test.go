package machinetest_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/machinetest"
)

type none = struct{}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func says(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestAdvanceRunsEachHandlerAtItsOwnTime(t *testing.T) {
	m := machine.New("m")
	space := machinetest.New(t, m)
	start := space.Now()
	var ran []time.Duration
	tick := machine.NewTimer(m, "tick", func(tx *machine.Tx) error {
		ran = append(ran, tx.Now().Sub(start))
		tx.Again(tx.Now().Add(time.Hour))
		return nil
	})
	set := machine.NewCommand(m, "set", func(tx *machine.Tx, at time.Time) (none, error) { tick.Set(tx, at); return none{}, nil })
	sleep := machine.NewQuery(m, "sleep", func(v *machine.View, until time.Time) (none, error) {
		if v.Now().Before(until) {
			return none{}, v.Wait(until)
		}
		ran = append(ran, v.Now().Sub(start))
		return none{}, nil
	})
	_, err := set.Call(t.Context(), space, "k", start.Add(time.Hour))
	is(t, err, nil)
	_, err = set.Call(t.Context(), space, "k", time.Time{})
	says(t, err, "Timer.Set was given the zero time")
	_, err = set.Call(t.Context(), space, "k", time.Unix(30, 0))
	says(t, err, "check its unit")

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ended := make(chan error, 2)
	for _, d := range []time.Duration{90 * time.Minute, 9 * time.Hour} {
		go func() { _, err := sleep.Call(ctx, space, "k", start.Add(d)); ended <- err }()
	}
	space.AwaitWaiting(2)
	space.Advance(2 * time.Hour)
	is(t, <-ended, nil)
	if want := []time.Duration{time.Hour, 90 * time.Minute, 2 * time.Hour}; !slices.Equal(ran, want) {
		t.Errorf("handlers ran at %v, want %v", ran, want)
	}
	cancel()
	is(t, <-ended, calling.ErrNotApplied)
}

func TestAnIdempotencyKeyLastsADay(t *testing.T) {
	space := machinetest.New(t, kv.Machine)
	store, once := kv.NewStore(space), machine.IdempotencyKey("order-17")
	incr := func(want int64) {
		t.Helper()
		if got, err := store.Incr(t.Context(), "k", 1, once); err != nil || got != want {
			t.Fatalf("got %d, %v; want %d", got, err, want)
		}
	}
	incr(1)
	space.Advance(24*time.Hour - time.Second)
	incr(1)
	_, err := store.Incr(t.Context(), "k", 2, once)
	says(t, err, `"order-17" was already used on this key with another operation or argument`)
	_, err = store.Get(t.Context(), "k", once)
	says(t, err, "only a command takes an idempotency key")
	space.Advance(time.Second)
	incr(2)
}

func TestMisuseIsNamed(t *testing.T) {
	m := machine.New("m")
	foreign := machine.NewTimer(machine.New("other"), "t", func(*machine.Tx) error { return nil })
	cancel := machine.NewCommand(m, "cancel", func(tx *machine.Tx, _ none) (none, error) { foreign.Cancel(tx); return none{}, nil })
	space := machinetest.New(t, m)
	_, err := cancel.Call(t.Context(), space, "k", none{})
	says(t, err, `timer "t" belongs to machine "other"`)
	_, err = cancel.Call(t.Context(), space, strings.Repeat("k", 5000), none{})
	says(t, err, "over the limit")
	expire := machine.NewCommand(m, "expire", func(tx *machine.Tx, ttl time.Duration) (none, error) {
		tx.ExpireAt(tx.Now().Add(ttl))
		return none{}, nil
	})
	_, err = expire.Call(t.Context(), space, "k", math.MaxInt64)
	says(t, err, "Tx.ExpireAt was given a time in the year 2322")
	_, err = kv.NewStore(space).Get(t.Context(), "k")
	says(t, err, `served by machine "m", not "kv"`)
}
