package chaos

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// A clock that is off by nearlyRefused still gives commands birth times that a shard takes.
	nearlyRefused = 9 * time.Minute
	year          = 365 * 24 * time.Hour

	// fastClient is the client whose clock is ahead by nearlyRefused.
	fastClient = 1

	canarySpace  = "canaries"
	canaryShards = 5
	// canaryKeys is enough for every shard to have some.
	canaryKeys = 4 * canaryShards
	// A lasting canary outlives any round, and not a jump of nearlyRefused. A brief one is gone at once.
	lastingLife, briefLife = 2 * roundLimit, 50 * time.Millisecond
)

// clientClocks returns how far each of the load's clients has its clock ahead.
func clientClocks() [clients]time.Duration {
	return [...]time.Duration{0, fastClient: nearlyRefused, year, -year}
}

// bootWithWrongClock starts a node with its clock far off: into a running cluster, or as the first of
// all after a power cut.
func (b *bungler) bootWithWrongClock(ctx context.Context, nodes []*proctest.Node) error {
	n := nodes[0]
	n.Kill()
	if b.random.IntN(2) == 0 {
		b.journal.Print("kill all")
		b.cluster.KillAll()
	}
	n.ClockOffset = shuffled(b.random, []time.Duration{nearlyRefused, year, -year})[0]
	b.journal.Printf("start %s with its clock %v ahead", n.Name, n.ClockOffset)
	err := errors.Join(n.Start(ctx), sleep(ctx, between(b.random, maxFault)), b.cluster.Restore(ctx), b.overlook(ctx))
	n.Kill()
	n.ClockOffset = 0
	return err
}

// canaries are keys with a time to live, which show whether shards' time has jumped or stopped.
type canaries struct{ store *kv.Store }

// newCanaries makes their space. The client that writes them should have a clock that is ahead.
func newCanaries(ctx context.Context, c *client.Client) (canaries, error) {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	request := &sharddpb.CreateSpaceRequest{Name: canarySpace, Machine: "kv", Replicas: replicas, Hash: canaryShards}
	return canaries{kv.NewStore(c.Space(canarySpace))}, c.Admin().EnsureSpace(ctx, request)
}

// release writes every canary anew.
func (c canaries) release(ctx context.Context, life time.Duration) error {
	for i := range canaryKeys {
		if _, err := c.store.PutTTL(ctx, strconv.Itoa(i), nil, life); err != nil {
			return fmt.Errorf("cannot write canary %d: %w", i, err)
		}
	}
	return nil
}

// check finds the canaries that were released for lastingLife alive, and sees brief ones run out.
func (c canaries) check(ctx context.Context) error {
	for i := range canaryKeys {
		if _, err := c.store.Get(ctx, strconv.Itoa(i)); err != nil {
			return fmt.Errorf("canary %d was given %v to live when the round began: %w", i, lastingLife, err)
		}
	}
	if err := c.release(ctx, briefLife); err != nil {
		return err
	}
	return proctest.Await(ctx, fmt.Sprint("keys to run out after ", briefLife), func() error {
		for i := range canaryKeys {
			if _, err := c.store.Get(ctx, strconv.Itoa(i)); !errors.Is(err, kv.ErrNotFound) {
				return errors.Join(fmt.Errorf("canary %d has not", i), err)
			}
		}
		return nil
	})
}
