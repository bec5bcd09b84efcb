package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

// maxRest bounds the time between one operation's end and the next one's start.
const maxRest = electionTimeout / 2

// operator reshapes a space, one operation at a time, whatever the nemesis is doing.
type operator struct {
	cluster *proctest.Cluster
	admin   *client.Admin
	random  *rand.Rand
	journal *log.Logger
	deck    deck[change]
	// drained is the node that the latest change tried to drain, if any.
	drained string
	// done counts the operations that succeeded, by name.
	done map[string]int
	// largest is the greatest size that each space has been seen to have.
	largest map[string]uint64
}

// reshape makes changes to each space in turn until the given time, and sees the last one to its end.
func (o *operator) reshape(ctx context.Context, until time.Time, spaces ...string) error {
	for turn := 0; time.Now().Before(until); turn++ {
		next := o.deck.deal(o.random, changes)
		if err := o.try(ctx, spaces[turn%len(spaces)], next); err != nil {
			return err
		}
		if err := o.undrain(ctx); err != nil {
			return err
		}
		if err := sleep(ctx, between(o.random, maxRest)); err != nil {
			return err
		}
	}
	return nil
}

// insist tries each of the named changes until it has succeeded at least once in the run.
func (o *operator) insist(ctx context.Context, space string, wanted ...string) error {
	for _, c := range changes() {
		for slices.Contains(wanted, c.name) && o.done[c.name] == 0 {
			if err := o.try(ctx, space, c); err != nil {
				return err
			}
		}
	}
	return nil
}

// undrain puts a node that a change may have drained back into service.
func (o *operator) undrain(ctx context.Context) error {
	if o.drained == "" {
		return nil
	}
	request := &sharddpb.ChangeNodeRequest{Name: o.drained, Change: sharddpb.ChangeNodeRequest_CHANGE_UNDRAIN}
	o.journal.Printf("undrain %s", o.drained)
	if err := o.cluster.Finish(ctx)(o.admin.ChangeNode(ctx, request)); err != nil {
		return fmt.Errorf("cannot undrain %s: %w", o.drained, err)
	}
	o.drained = ""
	o.done["undrain"]++
	return nil
}

// try allows a change to be refused or undone, as one for a dead node is. It must end, though.
// A refusal after a lost attempt leaves the outcome unknown, and then Settle sees that it ends.
func (o *operator) try(ctx context.Context, space string, c change) error {
	key := []byte(randomPrefix(o.random))
	shards, err := o.admin.Shards(ctx, &sharddpb.ListShardsRequest{Space: space, Key: key})
	if err != nil {
		return err
	}
	if len(shards) != 1 {
		return fmt.Errorf("exactly one shard should hold key %q, and these do: %v", key, shards)
	}
	op, err := c.start(o, ctx, shards[0], key)
	if err == nil {
		o.journal.Printf("operation %d: %s", op.GetId(), op.GetPlan())
	}
	err = o.cluster.Finish(ctx)(op, err)
	switch {
	case err == nil, errors.Is(err, errCancelled):
		o.done[c.name]++
	case (errors.Is(err, client.ErrNotApplied) || errors.Is(err, client.ErrUnknownOutcome)) && ctx.Err() == nil:
		o.journal.Printf("a %s of shard %d failed: %v", c.name, shards[0].GetId(), err)
	default:
		return fmt.Errorf("a %s of shard %d did not end: %w", c.name, shards[0].GetId(), err)
	}
	return nil
}
