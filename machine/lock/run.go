package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

// ErrLost means that a lock expired or was released under [Locks.Run], or could not be renewed in
// time and so may have expired.
var ErrLost = errors.New("lock lost")

// Run acquires the lock, calls work with its fencing token, and releases it. It renews the lock
// until work returns, even if ctx has ended.
//
// work's context ends, with ErrLost as its cause, once the lock is lost or can no longer be known
// to be held. That is nine tenths of ttl after the last successful renewal was sent, so choose a ttl
// that outlasts a failover, and of which a tenth is more than the nodes' clocks differ by. Run then
// returns ErrLost, joined with work's error. A release that cannot be delivered is no error: the lock
// expires.
func (l *Locks) Run(ctx context.Context, name string, ttl time.Duration, work func(ctx context.Context, token uint64) error) (err error) {
	held, err := l.acquire(ctx, name, ttl)
	if err != nil {
		return err
	}
	working, lose := context.WithCancelCause(ctx)
	defer lose(nil)
	keeping, stop := context.WithCancel(context.WithoutCancel(ctx))
	var keeper sync.WaitGroup
	var lost error
	defer func() {
		stop()
		keeper.Wait()
		tidy, cancel := context.WithTimeout(context.WithoutCancel(ctx), tidyTime)
		defer cancel()
		if refused := l.Release(tidy, name, held.token); lost == nil && errors.Is(refused, ErrNotHeld) {
			lost = fmt.Errorf("%w: %w", ErrLost, refused)
		}
		if lost != nil {
			err = errors.Join(lost, err)
		}
	}()
	if time.Now().After(held.renewal()) {
		// The grant was slow to arrive, as in a failover, so little or nothing of it is certain.
		held.asked = time.Now()
		lost = l.renewBy(keeping, &held, held.deadline())
		if lost != nil {
			return nil
		}
	}
	kept, certain := held, newTenure(held.deadline())
	keeper.Go(func() {
		lost = l.keep(keeping, kept, certain)
		if lost != nil {
			lose(lost)
		}
	})
	return work(context.WithValue(working, tenureKey{}, certain), held.token)
}

func (h lease) renewal() time.Time { return h.asked.Add(h.ttl / 3) }

// deadline leaves a tenth of the TTL for clocks that disagree, and for the work to stop.
func (h lease) deadline() time.Time { return h.asked.Add(h.ttl - h.ttl/10) }

// keep renews held until ctx ends, or returns why it is lost.
func (l *Locks) keep(ctx context.Context, held lease, certain *tenure) error {
	for sleep(ctx, time.Until(held.renewal())) {
		if err := l.renewBy(ctx, &held, held.deadline()); err != nil && ctx.Err() == nil {
			if now := time.Now(); now.Before(held.deadline()) {
				certain.set(now)
			}
			return err
		}
		certain.set(held.deadline())
	}
	return nil
}

// renewBy renews held before deadline, or returns ErrLost.
func (l *Locks) renewBy(ctx context.Context, held *lease, deadline time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for {
		asked := time.Now()
		switch err := l.Renew(ctx, held.name, held.token); {
		case err == nil:
			held.asked = asked
			return nil
		case errors.Is(err, ErrNotHeld):
			return fmt.Errorf("%w: %w", ErrLost, err)
		case !sleep(ctx, held.ttl/20):
			// Whether the renewal was applied says nothing about Run, so only its text is kept.
			return fmt.Errorf("%w: it could not be renewed within its TTL of %v: %s", ErrLost, held.ttl, err.Error())
		}
	}
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
