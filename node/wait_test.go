package node

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// A leader holds a wait for far longer than the test's patience, so one that is lost fails it.
func TestWaitsAndTimersFollowTheirKey(t *testing.T) {
	type none = struct{}
	m := machine.New("gate")
	opened, passed := machine.NewValue[int](m, "opened"), machine.NewValue[int](m, "passed")
	var waited sync.Map
	step := func(tx *machine.Tx) error { opened.Set(tx, opened.Get(tx)+1); return nil }
	timer := machine.NewTimer(m, "step", step)
	open := machine.NewCommand(m, "open", func(tx *machine.Tx, _ none) (none, error) { return none{}, step(tx) })
	openIn := machine.NewCommand(m, "open_in", func(tx *machine.Tx, d time.Duration) (none, error) {
		timer.Set(tx, tx.Now().Add(d))
		return none{}, nil
	})
	pass := machine.NewCommand(m, "pass", func(tx *machine.Tx, round int) (int, error) {
		if opened.Get(tx) < round {
			waited.Store(fmt.Sprint("pass", round), true)
			return 0, tx.Wait(time.Time{})
		}
		passed.Set(tx, passed.Get(tx)+1)
		return passed.Get(tx), nil
	})
	machine.NewQuery(m, "see", func(v *machine.View, round int) (int, error) {
		if opened.Get(v) < round {
			waited.Store(fmt.Sprint("see", round), true)
			return 0, v.Wait(time.Time{})
		}
		return opened.Get(v), nil
	})

	c := plan(t, 4, m)
	for i := range c.configs {
		c.configs[i].Logger = slog.New(slog.NewTextHandler(c.log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	}
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "gate", Machine: "gate"})
	const key = "z"
	space, left := c.dial(0).Space("gate"), c.shard("gate").GetId()
	owner := func() (shard *sharddpb.ShardStatus) {
		c.eventually("the key has a leader", func() bool {
			shards := must(c.admin().Shards(c.ctx, &sharddpb.ListShardsRequest{Space: "gate"}))(t)
			shard = shards[len(shards)-1]
			return shard.GetLeader() != ""
		})
		return shard
	}

	// across parks a command from a client and a query that a node forwards, until wake opens the gate.
	round := 0
	across := func(what string, forwarder int, wake func()) {
		round++
		var waiters sync.WaitGroup
		defer waiters.Wait()
		waiters.Go(func() {
			if got, err := pass.Call(c.ctx, space, key, round, machine.IdempotencyKey(fmt.Sprint(round))); err != nil || got != round {
				t.Errorf("across %s, the command gave %d, %v; want %d", what, got, err, round)
			}
		})
		forwarded := c.dial(forwarder).Space("gate")
		waiters.Go(func() {
			want := fmt.Sprint(round)
			if got, err := forwarded.CallJSON(c.ctx, key, "see", []byte(want)); err != nil || string(got) != want {
				t.Errorf("across %s, the query gave %s, %v; want %s", what, got, err, want)
			}
		})
		for _, op := range []string{"pass", "see"} {
			c.eventually(op+" waits", func() bool { _, ok := waited.Load(fmt.Sprint(op, round)); return ok })
		}
		wake()
	}
	openNow := func() { must(open.Call(c.ctx, space, key, none{}))(t) }

	across("a split", 0, func() {
		c.finish(c.admin().Split(c.ctx, &sharddpb.SplitRequest{Shard: left, At: []byte("m")}))
		openNow()
	})
	across("a move", 0, func() {
		right := owner()
		others := slices.DeleteFunc([]string{"n1", "n2", "n3", "n4"}, func(name string) bool { return name == right.GetLeader() })
		c.finish(c.admin().Move(c.ctx, &sharddpb.MoveRequest{Shard: right.GetId(), Replicas: others}))
		openNow()
	})
	across("a merge", 0, func() {
		c.finish(c.admin().Merge(c.ctx, &sharddpb.MergeRequest{Shard: left}))
		openNow()
	})
	// A busy machine may keep the shard awake, so the timer is set further off until it has slept.
	for delay := time.Second; !c.log.has("timer woke a sleeping shard") && !t.Failed(); delay *= 2 {
		across("sleep", 0, func() { must(openIn.Call(c.ctx, space, key, delay))(t) })
	}
	leader := index(owner().GetLeader())
	across("a failover", (leader+1)%4, func() {
		must(openIn.Call(c.ctx, space, key, 300*time.Millisecond))(t)
		c.kill(leader)
	})

	if got := must(pass.Call(c.ctx, space, key, 1, machine.IdempotencyKey("1")))(t); got != 1 {
		t.Errorf("the first command, repeated with its idempotency key, gave %d", got)
	}
}
