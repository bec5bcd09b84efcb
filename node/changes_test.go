package node

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestTheFeedOfChanges(t *testing.T) {
	c := plan(t, 3, bank.Machine).run()
	hour := uint64(time.Hour.Milliseconds())
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "accounts", Machine: "bank", Hash: 2, KeepChangesMs: hour})
	accounts := c.dial(1).Space("accounts")
	deposit := func(space *client.Space, key string) { must(bank.Deposit.Call(c.ctx, space, key, 1))(t) }
	// read returns the keys that a feed gives before it ends, and its last cursor.
	read := func(space *client.Space, from machine.Cursor) (keys []string, _ machine.Cursor, _ error) {
		for batch, err := range space.Changes(c.ctx, machine.ChangesRequest{From: from}) {
			if err != nil {
				return nil, "", err
			}
			for _, change := range batch.Changes {
				keys = append(keys, change.Key)
			}
			from = batch.Cursor()
		}
		slices.Sort(keys)
		return keys, from, nil
	}

	t.Run("another client resumes after a split", func(t *testing.T) {
		deposit(accounts, "ann")
		keys, cursor, err := read(accounts, machine.FromOldest)
		if err != nil || !slices.Equal(keys, []string{"ann"}) {
			t.Fatalf("got %q, %v", keys, err)
		}
		var want []string
		for i := range 10 {
			want = append(want, fmt.Sprint("key", i))
			deposit(accounts, want[i])
		}
		c.finish(c.admin().Split(c.ctx, &sharddpb.SplitRequest{Shard: c.shard("accounts").GetId()}))
		if keys, _, err = read(c.dial(2).Space("accounts"), cursor); err != nil || !slices.Equal(keys, want) {
			t.Errorf("got %q, %v", keys, err)
		}
		status := must(c.admin().Spaces(c.ctx))(t)[0]
		if status.GetKeepChangesMs() != hour || status.GetChangeBytes() == 0 {
			t.Errorf("the list of spaces has %v", status)
		}
	})

	t.Run("the setting comes and goes", func(t *testing.T) {
		c.createSpace(&sharddpb.CreateSpaceRequest{Name: "plain", Machine: "bank", Hash: 2})
		plain := c.dial(0).Space("plain")
		keep := func(ms uint64) {
			c.finish(c.admin().SetSpace(c.ctx, &sharddpb.SetSpaceRequest{Name: "plain", KeepChangesMs: &ms}))
		}
		deposit(plain, "before")
		if _, _, err := read(plain, machine.FromNow); !errors.Is(err, machine.ErrChangesNotKept) {
			t.Errorf("a space that keeps none gave %v", err)
		}
		keep(hour)
		deposit(plain, "during")
		keys, cursor, err := read(plain, machine.FromOldest)
		if err != nil || !slices.Equal(keys, []string{"during"}) {
			t.Errorf("got %q, %v", keys, err)
		}
		if _, _, err := read(accounts, cursor); !errors.Is(err, machine.ErrOtherHistory) {
			t.Errorf("another space took the cursor: %v", err)
		}
		keep(0)
		deposit(plain, "unkept")
		keep(hour)
		if _, _, err := read(plain, cursor); !errors.Is(err, machine.ErrCursorTooOld) {
			t.Errorf("a cursor from before a gap gave %v", err)
		}
		_, err = c.admin().SetSpace(c.ctx, &sharddpb.SetSpaceRequest{Name: "plain", KeepChangesMs: new(uint64(999))})
		wantError(t, err, "--keep-changes", "1s")
	})

	t.Run("a bad request is refused by name", func(t *testing.T) {
		for want, request := range map[string]*sharddpb.ChangesRequest{
			"not both":     {Key: []byte("a"), Prefix: []byte("b")},
			"whole cursor": {From: "AAAA"},
		} {
			for _, err := range accounts.ChangesJSON(c.ctx, request) {
				if wantError(t, err, want); !refusal.Is(err, refusal.Invalid) {
					t.Errorf("the error has the wrong code: %v", err)
				}
			}
		}
	})

	t.Run("a reader in JSON outlives its node", func(t *testing.T) {
		ctx, cancel := context.WithCancel(c.ctx)
		defer cancel()
		next, stop := iter.Pull2(c.dial(0).Space("accounts").ChangesJSON(ctx, &sharddpb.ChangesRequest{Key: []byte("bob"), Follow: true}))
		defer stop()
		if first, err, _ := next(); err != nil || first.GetCursor() == "" || len(first.GetChanges()) > 0 {
			t.Fatalf("the feed began with %v, %v", first, err)
		}
		for balance := 1; balance <= 2; balance++ {
			deposit(accounts, "other")
			deposit(accounts, "bob")
			var changes []*sharddpb.Change
			for len(changes) == 0 {
				response, err, _ := next()
				changes = must(response, err)(t).GetChanges()
			}
			want := fmt.Sprintf(`{"balance":%d}`, balance)
			if got := changes[0]; len(changes) > 1 || got.GetOperation() != "deposit" || got.GetSetJson() != want || got.GetUnsetJson() != "{}" {
				t.Fatalf("got %v, want one deposit that sets %s", changes, want)
			}
			if balance == 1 {
				c.stop(0)
			}
		}
	})
}
