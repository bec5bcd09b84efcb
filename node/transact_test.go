package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

// withBanks gives a running cluster the spaces "east" and "west", of two shards each.
func (c *cluster) withBanks() *cluster {
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "east", Machine: "bank", SplitAt: [][]byte{[]byte("m")}})
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "west", Machine: "bank", Hash: 2})
	return c
}

// depositInBoth adds an amount to one key in each bank.
func depositInBoth(ctx context.Context, tx machine.Txn, key string, east, west int64) error {
	var calls errgroup.Group
	for space, amount := range map[string]int64{"east": east, "west": west} {
		calls.Go(func() error {
			_, err := bank.Deposit.Call(ctx, tx.Space(space), key, amount)
			return err
		})
	}
	return calls.Wait()
}

func (c *cluster) balanceOf(space, key string) int64 {
	c.t.Helper()
	return must(bank.Balance.Call(c.ctx, c.nodes[0].Client().Space(space), key, struct{}{}))(c.t)
}

func (c *cluster) wantBalances(key string, east, west int64) {
	c.t.Helper()
	if inEast, inWest := c.balanceOf("east", key), c.balanceOf("west", key); inEast != east || inWest != west {
		c.t.Errorf("%s has %d and %d, want %d and %d", key, inEast, inWest, east, west)
	}
}

func wantIs(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func TestContendingTransactionsEachCommitOnce(t *testing.T) {
	c := plan(t, 3, bank.Machine).run().withBanks()
	must(bank.Deposit.Call(c.ctx, c.nodes[0].Client().Space("east"), "alice", 1000))(t)
	const users, rounds = 6, 6
	var all sync.WaitGroup
	halfway := make(chan struct{}, users)
	for i := range users {
		user := c.dial(i % 2)
		all.Go(func() {
			for round := range rounds {
				if round == rounds/2 {
					halfway <- struct{}{}
				}
				if err := user.Transact(c.ctx, func(tx machine.Txn) error { return depositInBoth(c.ctx, tx, "alice", -1, 1) }); err != nil {
					t.Error(err)
				}
			}
		})
	}
	defer all.Wait()
	<-halfway
	c.kill(2)

	var east, west int64
	wantIs(t, c.nodes[0].Client().Transact(c.ctx, func(tx machine.Txn) error {
		var inEast, inWest error
		east, inEast = bank.Balance.Call(c.ctx, tx.Space("east"), "alice", struct{}{})
		west, inWest = bank.Balance.Call(c.ctx, tx.Space("west"), "alice", struct{}{})
		return errors.Join(inEast, inWest)
	}), nil)
	if east+west != 1000 {
		t.Errorf("an audit found %d and %d", east, west)
	}
	all.Wait()
	c.wantBalances("alice", 1000-users*rounds, users*rounds)
}

func TestATransactionThatEndsBadlyChangesNothing(t *testing.T) {
	fsm := machine.NewFSM("mute", func() *mute { return new(mute) })
	c := plan(t, 1, bank.Machine, fsm.Machine).run().withBanks()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "fsm", Machine: "mute"})
	user := c.dial(0)
	// afterWriting runs a transaction that writes in both banks and then calls f.
	afterWriting := func(ctx context.Context, f func(machine.Txn) error) error {
		t.Helper()
		defer c.wantBalances("alice", 0, 0)
		return user.Transact(ctx, func(tx machine.Txn) error {
			if err := depositInBoth(ctx, tx, "alice", 5, 5); err != nil {
				return err
			}
			return f(tx)
		})
	}

	var kept machine.Txn
	wantIs(t, afterWriting(c.ctx, func(tx machine.Txn) error {
		kept = tx
		if _, scans := tx.Space("east").(machine.Scanner); scans {
			t.Error("a transaction's space offers scans")
		}
		return depositInBoth(c.ctx, tx, "alice", 1, -6)
	}), bank.ErrFunds)
	wantIs(t, depositInBoth(c.ctx, kept, "alice", 1, 1), client.ErrNotApplied)

	wantIs(t, user.Transact(c.ctx, func(tx machine.Txn) error {
		kept = tx
		return depositInBoth(c.ctx, tx, "bob", 1, 1)
	}), nil)
	wantError(t, depositInBoth(c.ctx, kept, "bob", 1, 1), "function has returned")
	c.wantBalances("bob", 1, 1)

	func() {
		defer func() {
			if got := recover(); got != "the user's own" {
				t.Errorf("the caller recovered %v", got)
			}
		}()
		_ = afterWriting(c.ctx, func(machine.Txn) error { panic("the user's own") })
	}()

	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	err := afterWriting(ctx, func(machine.Txn) error { cancel(); return nil })
	wantIs(t, err, context.Canceled)
	wantIs(t, err, client.ErrNotApplied)

	err = afterWriting(c.ctx, func(tx machine.Txn) error {
		_, err := fsm.Apply.Call(c.ctx, tx.Space("fsm"), "", "text")
		return err
	})
	wantError(t, err, "FSM", "transactions")
	wantIs(t, err, client.ErrNotApplied)
	for space, words := range map[string]string{"nowhere": "nowhere", "kv": `served by machine "kv"`} {
		err = afterWriting(c.ctx, func(tx machine.Txn) error {
			_, err := bank.Deposit.Call(c.ctx, tx.Space(space), "alice", 1)
			return err
		})
		wantError(t, err, words)
		wantIs(t, err, client.ErrNotApplied)
	}
	wantError(t, afterWriting(c.ctx, func(tx machine.Txn) error {
		_, err := kv.NewStore(tx.Space("kv")).Get(c.ctx, strings.Repeat("k", base.MaxKeyBytes+1))
		return err
	}), "limit")

	wantIs(t, user.Transact(c.ctx, func(tx machine.Txn) error {
		defer user.Close()
		return depositInBoth(c.ctx, tx, "carol", 1, 1)
	}), client.ErrNotApplied)
}

func TestATransactionOverALimitFailsForGood(t *testing.T) {
	c := running(t, 1)
	user := c.dial(0)
	for words, puts := range map[string]struct{ count, keyBytes, valueBytes int }{
		"limit of 10000 keys": {base.MaxTransactionKeys + 1, 8, 1},
		"bytes together":      {base.MaxTransactionKeyBytes/base.MaxKeyBytes + 1, base.MaxKeyBytes, 1},
		"writes more than":    {base.MaxTransactionBytes>>20 + 1, 8, 1 << 20},
	} {
		key := func(i int) string { return fmt.Sprintf("%0*d", puts.keyBytes, i) }
		err := user.Transact(c.ctx, func(tx machine.Txn) error {
			var calls errgroup.Group
			calls.SetLimit(500)
			for i := range puts.count {
				calls.Go(func() error {
					_, _ = kv.NewStore(tx.Space("kv")).Put(c.ctx, key(i), make([]byte, puts.valueBytes))
					return nil
				})
			}
			return calls.Wait() // It hides the errors, and still must not commit.
		})
		wantError(t, err, words)
		wantIs(t, err, client.ErrNotApplied)
		_, err = c.store(0).Get(c.ctx, key(0))
		wantIs(t, err, kv.ErrNotFound)
	}
}
