package lock

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

const ttl = 10 * time.Second

// rig is the lock "l" in a space in memory.
type rig struct {
	*machinetest.Space
	t     *testing.T
	locks *Locks
}

func newRig(t *testing.T) rig {
	space := machinetest.New(t, Machine)
	return rig{space, t, NewLocks(space)}
}

func (r rig) is(err, want error) {
	r.t.Helper()
	if !errors.Is(err, want) {
		r.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (r rig) take() uint64 {
	r.t.Helper()
	token, err := r.locks.TryAcquire(r.t.Context(), "l", ttl)
	r.is(err, nil)
	return token
}

func (r rig) stands(token uint64, waiters int) {
	r.t.Helper()
	if got, err := r.locks.Status(r.t.Context(), "l"); err != nil || got != (Status{token, waiters}) {
		r.t.Fatalf("the lock is %+v, %v; want token %d and %d waiters", got, err, token, waiters)
	}
}

// wait starts the nth waiter. It gives its token, or zero if it fails.
func (r rig) wait(ctx context.Context, n int) <-chan uint64 {
	got := make(chan uint64, 1)
	go func() {
		token, _ := r.locks.Acquire(ctx, "l", ttl)
		got <- token
	}()
	r.AwaitWaiting(n)
	return got
}

// joinAndDie takes a place in the queue, and never comes back for it.
func (r rig) joinAndDie() error {
	_, err := queueCommand.Call(r.t.Context(), r, "l", claim{TTL: lifetime(ttl)})
	return err
}

func TestALockLastsItsTTLFromTheLastRenewal(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	first := r.take()
	r.Advance(ttl - time.Millisecond)
	r.is(r.locks.Renew(ctx, "l", first), nil)
	r.Advance(ttl - time.Millisecond)
	_, err := r.locks.TryAcquire(ctx, "l", ttl)
	r.is(err, ErrHeld)
	r.Advance(time.Millisecond)
	r.is(r.locks.Renew(ctx, "l", first), ErrNotHeld)
	r.is(r.locks.Release(ctx, "l", 0), ErrNotHeld)

	second := r.take()
	r.is(r.locks.Renew(ctx, "l", first), ErrNotHeld)
	r.is(r.locks.Release(ctx, "l", first), ErrNotHeld)
	r.is(r.locks.Release(ctx, "l", second), nil)
	for row, err := range r.Scan(ctx, machine.ScanRequest{}) {
		t.Errorf("the free lock %q is still stored (%v)", row.Key, err)
	}
	if third := r.take(); first >= second || second >= third {
		t.Errorf("the tokens were %d, %d and %d", first, second, third)
	}
}

func TestWaitersGetTheLockInOrder(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	holder := r.take()
	impatient, giveUp := context.WithCancel(ctx)
	a, b, c, d := r.wait(ctx, 1), r.wait(impatient, 2), r.wait(ctx, 3), r.wait(ctx, 4)
	giveUp()
	<-b
	r.stands(holder, 3)
	for i, waiter := range []<-chan uint64{a, c, d} {
		if i == 1 {
			r.Advance(ttl)
		} else {
			r.is(r.locks.Release(ctx, "l", holder), nil)
		}
		_, err := r.locks.TryAcquire(ctx, "l", ttl)
		r.is(err, ErrHeld)
		next := <-waiter
		if r.stands(next, 2-i); next <= holder {
			t.Fatalf("token %d followed %d", next, holder)
		}
		holder = next
	}
}

func TestAFullQueueOfDeadWaitersCostsOneRollCall(t *testing.T) {
	r, ctx := newRig(t), t.Context()
	holder := r.take()
	for range MaxWaiters - 1 {
		r.is(r.joinAndDie(), nil)
	}
	live := r.wait(ctx, 1)
	r.is(r.joinAndDie(), ErrQueueFull)
	r.is(r.locks.Release(ctx, "l", holder), nil)
	r.Advance(turnTime)
	r.AwaitWaiting(1) // It has answered.
	r.stands(0, MaxWaiters)
	r.Advance(rollCallTime)
	r.stands(<-live, 0)
}

func TestABadTTLIsNamed(t *testing.T) {
	r := newRig(t)
	for _, bad := range []time.Duration{0, -time.Second, 10, MaxTTL + 1} {
		_, err := r.locks.Acquire(t.Context(), "l", bad)
		r.is(err, ErrTTL)
		if !strings.Contains(err.Error(), bad.String()+" is not from 100ms to 30 days") {
			t.Errorf("a TTL of %v: got error %v", bad, err)
		}
		_, err = r.locks.TryAcquire(t.Context(), "l", bad)
		r.is(err, ErrTTL)
		_, err = r.CallJSON(t.Context(), "l", "acquire", fmt.Appendf(nil, `{"ttl": %q}`, bad))
		r.is(err, ErrTTL)
	}
	if _, err := r.CallJSON(t.Context(), "l", "acquire", []byte(`{"ttl": 10}`)); err == nil || !strings.Contains(err.Error(), "with its unit") {
		t.Errorf("a TTL with no unit: got error %v", err)
	}
	r.stands(0, 0)
}

func TestATTLInDaysIsRespelledBeforeItIsLogged(t *testing.T) {
	space, day := machinetest.New(t, Machine), []byte(`{"ttl": "1d"}`)
	// Replicas of earlier builds know no days, and all must apply an entry alike.
	if _, err := space.Call(t.Context(), machine.Request{Operation: "acquire", Key: "l", Argument: day}); err == nil {
		t.Fatal("a logged TTL in days was applied")
	}
	if _, err := space.CallJSON(t.Context(), "l", "acquire", day); err != nil {
		t.Fatal(err)
	}
	space.Advance(24*time.Hour - time.Second)
	if _, err := space.CallJSON(t.Context(), "l", "acquire", day); !errors.Is(err, ErrHeld) {
		t.Fatalf("a second before the day's end: got %v", err)
	}
	space.Advance(time.Second)
	if _, err := space.CallJSON(t.Context(), "l", "acquire", day); err != nil {
		t.Fatalf("at the day's end: got %v", err)
	}
}

// cuttable is a Caller whose calls hang once it is cut.
type cuttable struct {
	machine.Caller
	cut atomic.Bool
}

func (c *cuttable) Call(ctx context.Context, req machine.Request) ([]byte, error) {
	if c.cut.Load() {
		<-ctx.Done()
	}
	return c.Caller.Call(ctx, req)
}

// inBubble runs a test of Run, whose own clock is then the bubble's.
func inBubble(t *testing.T, test func(rig, *cuttable, *Locks)) {
	r := newRig(t)
	synctest.Test(t, func(t *testing.T) {
		r.t = t
		link := &cuttable{Caller: r.Space}
		test(r, link, NewLocks(link))
	})
}

// pass moves both the holder's clock and the shard's.
func (r rig) pass(d time.Duration) {
	for range d / time.Second {
		time.Sleep(time.Second)
		synctest.Wait()
		r.Advance(time.Second)
	}
}

func TestRunRenewsUntilTheWorkIsDone(t *testing.T) {
	inBubble(t, func(r rig, _ *cuttable, locks *Locks) {
		errWork := errors.New("the work's own")
		ctx, cancel := context.WithCancel(r.t.Context())
		defer cancel()
		err := locks.Run(ctx, "l", ttl, func(ctx context.Context, token uint64) error {
			r.pass(3 * ttl)
			r.is(ctx.Err(), nil)
			cancel()
			r.pass(3 * ttl)
			r.stands(token, 0)
			return errWork
		})
		if r.is(err, errWork); errors.Is(err, ErrLost) {
			r.t.Error(err)
		}
		r.stands(0, 0)
	})
}

func TestRunStopsTheWorkBeforeALockThatItCannotRenewExpires(t *testing.T) {
	inBubble(t, func(r rig, link *cuttable, locks *Locks) {
		r.is(locks.Run(r.t.Context(), "l", ttl, func(ctx context.Context, token uint64) error {
			link.cut.Store(true)
			r.pass(ttl - 2*time.Second)
			r.is(ctx.Err(), nil)
			r.pass(time.Second)
			r.is(context.Cause(ctx), ErrLost)
			r.stands(token, 0)
			return nil
		}), ErrLost)
	})
}

func TestRunReportsALockThatExpiredUnderIt(t *testing.T) {
	for _, noticed := range []bool{true, false} {
		inBubble(t, func(r rig, _ *cuttable, locks *Locks) {
			var next uint64
			r.is(locks.Run(r.t.Context(), "l", ttl, func(ctx context.Context, _ uint64) error {
				r.Advance(ttl)
				if next = r.take(); noticed {
					<-ctx.Done()
					r.is(context.Cause(ctx), ErrNotHeld)
				}
				return nil
			}), ErrLost)
			r.stands(next, 0)
		})
	}
}
