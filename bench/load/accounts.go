package load

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const (
	// maxAmount is large, so that a lost transfer and a repeated one do not cancel out.
	maxAmount = 1 << 30
	// arrivalPeriod is how often an account is read while a message is on its way to it.
	arrivalPeriod = 20 * time.Millisecond
)

// ErrWrongBalance is a read that shows a transfer that was lost, repeated or made only in part.
var ErrWrongBalance = errors.New("its balance is not the sum of its acknowledged transfers")

// Ledger is what a load of transfers calls. An account starts at zero, and may be overdrawn.
type Ledger interface {
	// Transfer moves a positive amount between two different accounts.
	Transfer(ctx context.Context, from, to string, amount int64) error
	// Balance is linearizable.
	Balance(ctx context.Context, key string) (int64, error)
}

// NewTransactionDriver returns a driver for a ledger whose transfers have changed both accounts when
// they return. It uses only Data's Prefix and Keys, of which there must be two or more, and only
// Pace's Workers and Rate. Its ReadBack checks every account.
func NewTransactionDriver(ledger Ledger) Driver { return &accounts{ledger: ledger} }

// NewMessageDriver is like NewTransactionDriver, for a ledger whose transfers reach the second
// account later. Its ReadBack waits until all of them have, or until its context ends.
func NewMessageDriver(ledger Ledger) Driver { return &accounts{ledger: ledger, delayed: true} }

// accounts makes transfers between random keys, which all workers share, and knows what each should hold.
type accounts struct {
	runner
	ledger  Ledger
	delayed bool
	keys    []string
	// balances is the sum of each key's acknowledged transfers. Together they add up to zero.
	balances []atomic.Int64
}

func (a *accounts) Open(_ context.Context, data Data) error {
	a.keys, a.balances = make([]string, data.Keys), make([]atomic.Int64, data.Keys)
	for i := range a.keys {
		a.keys[i] = string(data.appendKey(nil, i))
	}
	return nil
}

func (a *accounts) Start(ctx context.Context, pace Pace) error {
	a.loop = startLoop(ctx, pace, func(int) call { return a.transfer }, a.transfer)
	return nil
}

func (a *accounts) transfer(ctx context.Context) error {
	from := rand.IntN(len(a.keys))
	to := (from + 1 + rand.IntN(len(a.keys)-1)) % len(a.keys)
	amount := 1 + rand.Int64N(maxAmount)
	if err := a.ledger.Transfer(ctx, a.keys[from], a.keys[to], amount); err != nil {
		return err
	}
	a.balances[from].Add(-amount)
	a.balances[to].Add(amount)
	return nil
}

// ReadBack takes every transfer to have succeeded. If each account is right, so is the total.
func (a *accounts) ReadBack(ctx context.Context) error {
	return each(ctx, len(a.keys), 0, func(ctx context.Context, i int, _ []byte) error {
		if err := a.check(ctx, i); err != nil {
			return fmt.Errorf("reading %s: %w", a.keys[i], err)
		}
		return nil
	})
}

// check relies on every withdrawal having been made, so that a balance can only rise.
func (a *accounts) check(ctx context.Context, i int) error {
	want := a.balances[i].Load()
	for {
		got, err := a.ledger.Balance(ctx, a.keys[i])
		if err != nil || got == want {
			return err
		}
		if a.delayed && got < want {
			select {
			case <-time.After(arrivalPeriod):
				continue
			case <-ctx.Done():
			}
		}
		return fmt.Errorf("%w: got %d, want %d", ErrWrongBalance, got, want)
	}
}
