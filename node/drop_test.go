package node

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// eastThenWest makes the key in "east" the transaction's home.
func (c *cluster) eastThenWest(tx machine.Txn) error {
	_, err := bank.Deposit.Call(c.ctx, tx.Space("east"), "alice", 1)
	if err == nil {
		_, err = bank.Deposit.Call(c.ctx, tx.Space("west"), "alice", 2)
	}
	return err
}

func TestADropUndoesAnOpenTransactionThatBeganInItsSpace(t *testing.T) {
	// A lock asks its home after an election timeout.
	c := plan(t, 1, bank.Machine).timeout(briskTimeout).run().withBanks()
	err := c.dial(0).Transact(c.ctx, func(tx machine.Txn) error {
		if err := c.eastThenWest(tx); err != nil {
			return err
		}
		c.finish(c.admin().DropSpace(c.ctx, &sharddpb.DropSpaceRequest{Name: "east"}))
		return nil
	})
	wantError(t, err, "east")
	if got := c.balanceOf("west", "alice"); got != 0 {
		t.Errorf("the space that stays has %d from a transaction that failed", got)
	}
}

func TestADropWaitsUntilACommittedTransactionHasReachedItsKeys(t *testing.T) {
	c := plan(t, 3, bank.Machine).run()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "east", Machine: "bank"})
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "west", Machine: "bank", Replicas: 1})
	away := index(c.shard("west").GetLeader())
	wantIs(t, c.dial((away+1)%3).Transact(c.ctx, func(tx machine.Txn) error {
		if c.nodes[away] == nil {
			t.Skip("the machine stalled for longer than a transaction's lease")
		}
		err := c.eastThenWest(tx)
		if err == nil {
			c.stop(away)
		}
		return err
	}), nil)

	drop := must(c.admin().DropSpace(c.ctx, &sharddpb.DropSpaceRequest{Name: "east"}))(t)
	// While that shard is away, a list of messages fails too, rather than pass for whole.
	ctx, cancel := context.WithTimeout(c.ctx, 300*time.Millisecond)
	defer cancel()
	if listed, err := c.admin().Messages(ctx, ""); err == nil {
		t.Errorf("got the list %v", listed)
	}
	c.eventually("the drop says what it waits for", func() bool {
		return slices.ContainsFunc(must(c.admin().Operations(c.ctx))(t), func(op *sharddpb.Operation) bool {
			return op.GetId() == drop.GetId() && strings.Contains(op.GetStep(), "finish the transactions")
		})
	})
	c.start(away)
	c.finish(drop, nil)
	if got := c.balanceOf("west", "alice"); got != 2 {
		t.Errorf("the space that stays has %d, want the transaction's 2", got)
	}
}
