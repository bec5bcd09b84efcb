package machinetest_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	"github.com/shardd/shardd/machine/machinetest"
)

func TestATransactionSeesItsWritesAndKeepsAllOrNone(t *testing.T) {
	m := machinetest.NewSpaces(t, postalSpaces())
	for _, outcome := range []error{errors.New("the function's own"), nil} {
		is(t, m.Transact(t.Context(), func(tx machine.Txn) error {
			do(t, receive, tx.Space("home"), "bob", "one")
			_, err := receive.Call(t.Context(), tx.Space("home"), "bob", "junk")
			is(t, err, errJunk) // That undoes this call alone.
			do(t, receive, tx.Space("home"), "bob", "two")
			wantLetters(t, tx.Space("home"), "bob", "one", "two")
			do(t, post, tx.Space("writers"), "ann", letter{Space: "work", To: "bob", Text: "sent"})
			wantLetters(t, m.Space("work"), "bob")
			return outcome
		}), outcome)
	}
	wantLetters(t, m.Space("home"), "bob", "one", "two")
	wantLetters(t, m.Space("work"), "bob", "sent")
}

func TestAHandlersWaitReleasesTheLocksAndRunsTheFunctionAgain(t *testing.T) {
	m := machinetest.NewSpaces(t, postalSpaces())
	done := make(chan error, 1)
	go func() {
		done <- m.Transact(t.Context(), func(tx machine.Txn) error {
			if _, err := receive.Call(t.Context(), tx.Space("work"), "bob", "forwarded:"); err != nil {
				return err
			}
			got, err := letters.Call(t.Context(), tx.Space("home"), "bob", 1)
			if err == nil {
				_, err = receive.Call(t.Context(), tx.Space("work"), "bob", got[0])
			}
			return err
		})
	}()
	m.AwaitWaiting(1)
	do(t, receive, m.Space("work"), "bob", "meanwhile")
	do(t, receive, m.Space("home"), "bob", "news")
	is(t, <-done, nil)
	wantLetters(t, m.Space("work"), "bob", "meanwhile", "forwarded:", "news")
}

func TestCallsAndMessagesWaitForALockedKey(t *testing.T) {
	m := machinetest.NewSpaces(t, postalSpaces())
	done := make(chan error, 1)
	is(t, m.Transact(t.Context(), func(tx machine.Txn) error {
		do(t, receive, tx.Space("home"), "bob", "inside")
		do(t, receive, tx.Space("work"), "bob", "inside")
		go func() {
			_, err := receive.Call(t.Context(), m.Space("home"), "bob", "call")
			done <- err
		}()
		m.AwaitWaiting(1)
		do(t, post, m.Space("writers"), "ann", letter{Space: "work", To: "bob", Text: "message"})
		m.Advance(30 * time.Second) // The lease is renewed meanwhile.
		return nil
	}), nil)
	is(t, <-done, nil)
	wantLetters(t, m.Space("home"), "bob", "inside", "call")
	wantLetters(t, m.Space("work"), "bob", "inside", "message")
}

func TestATransactionThatCannotFinishChangesNothing(t *testing.T) {
	m := machinetest.NewSpaces(t, postalSpaces())
	for words, hinder := range map[string]func(cancel func()){
		"context canceled":      func(cancel func()) { cancel() },
		"longer than the limit": func(func()) { m.Advance(2 * time.Minute) },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		err := m.Transact(ctx, func(tx machine.Txn) error {
			do(t, receive, tx.Space("home"), "bob", "lost")
			hinder(cancel)
			return nil
		})
		cancel()
		is(t, err, calling.ErrNotApplied)
		says(t, err, words)
		wantLetters(t, m.Space("home"), "bob")
	}
	says(t, m.Transact(t.Context(), func(tx machine.Txn) error {
		_, err := receive.Call(t.Context(), tx.Space("abroad"), "bob", "lost")
		return err
	}), `no space "abroad"`)
}

func TestAStoreAndItsIdempotencyKeysWorkInATransaction(t *testing.T) {
	space := machinetest.New(t, kv.Machine)
	incr := func(caller machine.Caller, by int64, key string, want int64) {
		t.Helper()
		if got, err := kv.NewStore(caller).Incr(t.Context(), "n", by, machine.IdempotencyKey(key)); err != nil || got != want {
			t.Fatalf("adding %d under %q gave %d, %v; want %d", by, key, got, err, want)
		}
	}
	incr(space, 1, "before", 1)
	is(t, space.Transact(t.Context(), func(tx machine.Txn) error {
		incr(tx.Space("kv"), 100, "undone", 101)
		return errRegret
	}), errRegret)
	is(t, space.Transact(t.Context(), func(tx machine.Txn) error {
		incr(tx.Space("kv"), 1, "before", 1)
		incr(tx.Space("kv"), 10, "inside", 11)
		incr(tx.Space("kv"), 10, "inside", 11)
		return nil
	}), nil)
	incr(space, 10, "inside", 11)
	incr(space, 100, "undone", 111)
}
