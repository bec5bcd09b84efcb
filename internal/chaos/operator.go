package chaos

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

// A change starts an operation on a shard, which holds the given key.
type change struct {
	name  string
	start func(o *operator, ctx context.Context, shard *sharddpb.ShardStatus, key []byte) (*sharddpb.Operation, error)
}

func changes() []change {
	return []change{
		{"split", (*operator).split},
		{"move", (*operator).move},
		{"transfer", (*operator).transfer},
	}
}

// maxRest bounds the time between one operation's end and the next one's start.
const maxRest = electionTimeout / 2

// operator reshapes a space, one operation at a time, whatever the nemesis is doing.
type operator struct {
	cluster *proctest.Cluster
	admin   *client.Admin
	random  *rand.Rand
	journal *log.Logger
	// done counts the operations that succeeded, by name.
	done map[string]int
}

// reshape makes changes until the given time, and sees the last one to its end.
func (o *operator) reshape(ctx context.Context, space string, until time.Time) error {
	for time.Now().Before(until) {
		for _, next := range shuffled(o.random, changes()) {
			if err := o.try(ctx, space, next); err != nil {
				return err
			}
			if err := sleep(ctx, between(o.random, maxRest)); err != nil {
				return err
			}
		}
	}
	return nil
}

// try allows a change to be refused or undone, as one for a dead node is. It must end, though.
// A refusal after a lost attempt leaves the outcome unknown, and then Settle sees that it ends.
func (o *operator) try(ctx context.Context, space string, c change) error {
	key := []byte(randomPrefix(o.random))
	var shards []*sharddpb.ShardStatus
	// The map has a hole between the reports of a split's two halves.
	err := proctest.Await(ctx, fmt.Sprintf("a shard that holds %q", key), func() (err error) {
		shards, err = o.admin.Shards(ctx, &sharddpb.ListShardsRequest{Space: space, Key: key})
		if err == nil && len(shards) != 1 {
			err = fmt.Errorf("these do: %v", shards)
		}
		return err
	})
	if err != nil {
		return err
	}
	op, err := c.start(o, ctx, shards[0], key)
	if err == nil {
		o.journal.Printf("operation %d: %s", op.GetId(), op.GetPlan())
	}
	switch err = o.cluster.Finish(ctx)(op, err); {
	case err == nil:
		o.done[c.name]++
	case (errors.Is(err, client.ErrNotApplied) || errors.Is(err, client.ErrUnknownOutcome)) && ctx.Err() == nil:
		o.journal.Printf("a %s of shard %d failed: %v", c.name, shards[0].GetId(), err)
	default:
		return fmt.Errorf("a %s of shard %d did not end: %w", c.name, shards[0].GetId(), err)
	}
	return nil
}

func (o *operator) split(ctx context.Context, shard *sharddpb.ShardStatus, key []byte) (*sharddpb.Operation, error) {
	if o.random.IntN(2) == 0 {
		key = nil // in the middle of the data
	}
	return o.admin.Split(ctx, &sharddpb.SplitRequest{Shard: shard.GetId(), At: key})
}

// move picks any nodes, so it replaces up to two voters at once.
func (o *operator) move(ctx context.Context, shard *sharddpb.ShardStatus, _ []byte) (*sharddpb.Operation, error) {
	to := shuffled(o.random, names(o.cluster.Nodes))[:replicas]
	return o.admin.Move(ctx, &sharddpb.MoveRequest{Shard: shard.GetId(), Replicas: to})
}

func (o *operator) transfer(ctx context.Context, shard *sharddpb.ShardStatus, _ []byte) (*sharddpb.Operation, error) {
	voters := shuffled(o.random, shard.GetVoters())
	to := voters[0]
	if to == shard.GetLeader() {
		to = voters[1]
	}
	return o.admin.Transfer(ctx, &sharddpb.TransferRequest{Shard: shard.GetId(), To: to})
}
