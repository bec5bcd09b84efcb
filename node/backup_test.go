package node

import (
	"context"
	"sync"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestRestoredMessagesReachOnlyWhatIsRestoredWithThem(t *testing.T) {
	m := newMail()
	c := plan(t, 1, m.Machine).run().withMail()
	space := c.nodes[0].Client().Space
	for _, name := range []string{"from", "to"} {
		must(m.setMood.Call(c.ctx, space(name), "bob", "away"))(t)
		must(m.send.Call(c.ctx, space("from"), "ann", letter{name, "bob", "under way"}))(t)
	}
	dir := t.TempDir()
	if !must(c.admin().Backup(c.ctx, dir, client.BackupOptions{}))(t).GetOneMoment() {
		t.Error("the backup is not of one moment")
	}
	// bobReturns lets a space's message in, and then checks that it came once.
	bobReturns := func(c *cluster, name string) {
		t.Helper()
		must(m.setMood.Call(c.ctx, c.nodes[0].Client().Space(name), "bob", ""))(t)
		c.awaitInbox(m, name, "bob", "under way")
	}
	bobReturns(c, "from")
	bobReturns(c, "to")

	// Under new names, a message within a space follows the copy, and one for another space is held.
	must(c.admin().Restore(c.ctx, dir, client.RestoreOptions{Space: "to", As: "to-copy"}))(t)
	must(c.admin().Restore(c.ctx, dir, client.RestoreOptions{Space: "from", As: "from-copy"}))(t)
	bobReturns(c, "from-copy")
	held := c.awaitStuck("from-copy", 1)[0]
	if !held.GetFailed() || held.GetToSpace() != "to" {
		t.Errorf("got %v, want a message that is held", held)
	}
	// The original has run it already, so a retry goes only to a space that the operator names.
	retry := func(to string) error {
		return c.admin().SettleMessage(c.ctx, &sharddpb.SettleMessageRequest{Id: held.GetId(), ToSpace: to})
	}
	wantError(t, retry(""), "--to")
	wantError(t, retry("nowhere"), "nowhere")
	wantIs(t, retry("to-copy"), nil)
	bobReturns(c, "to-copy")
	c.awaitTotal(`shardd_messages{state="waiting"}`, 0)
	c.awaitInbox(m, "from", "bob", "under way")
	c.awaitInbox(m, "to", "bob", "under way")

	// In another cluster the spaces get other IDs.
	other := plan(t, 1, m.Machine).run()
	other.finish(other.admin().DropSpace(c.ctx, &sharddpb.DropSpaceRequest{Name: "kv"}))
	must(other.admin().Restore(c.ctx, dir, client.RestoreOptions{}))(t)
	bobReturns(other, "from")
	bobReturns(other, "to")
}

func TestABackupHoldsTransactionsWhole(t *testing.T) {
	c := plan(t, 3, bank.Machine).run().withBanks()
	keys, user := []string{"alice", "bob", "yves", "zoe"}, c.dial(1)
	ctx, stop := context.WithCancel(c.ctx)
	var writers sync.WaitGroup
	defer writers.Wait()
	defer stop()
	for _, key := range keys {
		writers.Go(func() {
			for ctx.Err() == nil {
				if err := user.Transact(c.ctx, func(tx machine.Txn) error { return depositInBoth(c.ctx, tx, key, 1, 1) }); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	c.eventually("the writers are busy", func() bool { return c.balanceOf("east", "alice") > 2 })

	// One more transaction is open while the backup is taken.
	dir := t.TempDir()
	backup := sync.OnceFunc(func() { must(c.admin().Backup(c.ctx, dir, client.BackupOptions{}))(t) })
	wantIs(t, user.Transact(c.ctx, func(tx machine.Txn) error {
		defer backup()
		return depositInBoth(c.ctx, tx, "open", 1, 1)
	}), nil)
	stop()
	writers.Wait()

	for _, name := range []string{"east", "west"} {
		must(c.admin().Restore(c.ctx, dir, client.RestoreOptions{Space: name, As: name + "-copy"}))(t)
		if got := c.balanceOf(name+"-copy", "open"); got != 0 {
			t.Errorf("the copy of %s has %d from a transaction that had not committed", name, got)
		}
	}
	for _, key := range keys {
		if east, west := c.balanceOf("east-copy", key), c.balanceOf("west-copy", key); east != west || key == "alice" && east <= 2 {
			t.Errorf("the copies of %s have %d and %d", key, east, west)
		}
	}
	c.wantBalances("open", 1, 1)
}
