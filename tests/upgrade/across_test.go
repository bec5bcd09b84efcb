//go:build upgrade

package upgrade

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/tests/chaos/books"
)

func TestTransactionsMessagesAndChangesWaitForTheClusterVersion(t *testing.T) {
	r := newRig(t)
	r.insist(r.old, "space", "create", "halves", "--split-at", "m")
	// readChanges starts in the second shard, which does not own the empty key.
	readChanges := func() error {
		for _, err := range r.Client.Space("halves").Changes(r.ctx, machine.ChangesRequest{Keys: machine.Prefix("x"), From: machine.FromOldest}) {
			if err != nil {
				return err
			}
		}
		return nil
	}
	if err := readChanges(); err == nil || !strings.Contains(err.Error(), "needs cluster version 2") {
		t.Fatalf("the feed should be refused by name, and its error is: %v", err)
	}
	// The meter must also build against the last release, so it cannot send. This daemon has a machine that does.
	daemon, err := proctest.Faultd.Build(r.ctx, t.TempDir())
	r.must(err)
	r.new.meterd = daemon
	r.restart(r.Nodes[0], r.new)
	r.await("the version to be held", func() error {
		_, moved := r.try(r.old, "transfer", controller, "--to", r.Nodes[0].Name)
		_, held := r.try(r.new, "upgrade", "--cluster", "--hold")
		return errors.Join(moved, held)
	})
	r.restart(r.Nodes[1], r.new)
	r.restart(r.Nodes[2], r.new)
	r.insist(r.new, "space", "create", "books", "--machine", books.Machine.Name(), "--split-at", "b")

	space := r.Client.Space("books")
	alice, bob := books.Name{Space: "books", Key: "alice"}, books.Name{Space: "books", Key: "bob"}
	transfer := func() error {
		return r.Client.Transact(r.ctx, func(txn machine.Txn) error {
			if _, err := books.Enter.Call(r.ctx, txn.Space("books"), alice.Key, books.Entry{Cash: -5}); err != nil {
				return err
			}
			_, err := books.Enter.Call(r.ctx, txn.Space("books"), bob.Key, books.Entry{Cash: 5})
			return err
		})
	}
	pay := func() error {
		_, err := books.Enter.Call(r.ctx, space, alice.Key, books.Entry{Payment: &books.Payment{From: alice, To: bob, Amount: 7}})
		return err
	}
	statement := func(name books.Name) books.Account {
		account, err := books.Statement.Call(r.ctx, space, name.Key, struct{}{})
		r.must(err)
		return account
	}

	for what, err := range map[string]error{"a transaction": transfer(), "a message": pay()} {
		if err == nil || errors.Is(err, client.ErrUnknownOutcome) || !strings.Contains(err.Error(), what+" needs cluster version 2") {
			t.Fatalf("%s should be refused by name, and its error is: %v", what, err)
		}
	}
	if got := [...]books.Account{statement(alice), statement(bob)}; !reflect.DeepEqual(got, [2]books.Account{}) {
		t.Fatalf("the refused calls left %+v", got)
	}

	r.expectVersion(version{Number: 1, Held: true})
	r.insist(r.new, "upgrade", "--cluster")
	r.insist(r.new, "space", "set", "halves", "--keep-changes", "1h")
	r.must(readChanges())
	r.must(transfer())
	r.must(pay())
	r.await("the payment to arrive", func() error {
		if a, b := statement(alice), statement(bob); a.Cash != -5 || a.Post != -7 || b.Cash != 5 || b.Post != 7 {
			return fmt.Errorf("the accounts hold %+v and %+v", a, b)
		}
		return nil
	})
}
