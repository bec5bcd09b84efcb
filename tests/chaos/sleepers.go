package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	idleSpace  = "idle"
	idleShards = 6
	// visitGap leaves each shard alone for several times as long as it takes to fall asleep.
	visitGap = electionTimeout
)

// sleepers is a space with one account in each shard. They are called in turn, and so seldom that
// nearly every fault, and every call, finds a group asleep.
type sleepers struct {
	space    *client.Space
	random   *rand.Rand
	balances [idleShards]int64
	wakings  int
}

func (s *sleepers) create(ctx context.Context, cluster *proctest.Cluster) error {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	request := &sharddpb.CreateSpaceRequest{Name: idleSpace, Machine: "bank", Replicas: replicas}
	for i := 1; i < idleShards; i++ {
		request.SplitAt = append(request.SplitAt, []byte(strconv.Itoa(i)))
	}
	return cluster.Finish(ctx)(cluster.Client.Admin().CreateSpace(ctx, request))
}

// visit wakes one shard after another until the given time.
func (s *sleepers) visit(ctx context.Context, until time.Time) error {
	for time.Now().Before(until) {
		if err := sleep(ctx, visitGap); err != nil {
			return err
		}
		if err := s.wakeNext(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *sleepers) wakeAll(ctx context.Context) error {
	for range idleShards {
		if err := s.wakeNext(ctx); err != nil {
			return err
		}
	}
	return nil
}

// wakeNext reads or deposits. It is the account's only caller, so it knows what the answer must be.
func (s *sleepers) wakeNext(ctx context.Context) error {
	i, amount := s.wakings%idleShards, s.random.Int64N(2)
	balance, err := send(ctx, roundLimit, s.space, strconv.Itoa(i), amount, s.random)
	if err != nil {
		return fmt.Errorf("idle account %d did not answer: %w", i, err)
	}
	s.balances[i] += amount
	if balance != s.balances[i] {
		return fmt.Errorf("idle account %d holds %d after %d acknowledged deposits of 1", i, balance, s.balances[i])
	}
	s.wakings++
	return nil
}
