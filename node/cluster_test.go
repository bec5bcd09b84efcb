package node

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/testkit/long"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestWriteThroughThreeNodesSurvivesKillingThemAll(t *testing.T) {
	c := running(t, 3)
	must(kv.NewStore(c.dial(0).Space("kv")).Put(c.ctx, "greeting", []byte("hello")))(t)
	for i := range c.nodes {
		c.wantValue(c.store(i), "greeting", "hello")
	}
	if c.log.has("level=WARN") || c.log.has("level=ERROR") {
		t.Error("a healthy cluster logged a problem")
	}
	for i := range c.nodes {
		c.kill(i)
	}
	c.timeout(briskTimeout).startAll()
	c.wantValue(c.store(2), "greeting", "hello")
}

func TestCloseHandsLeadershipOverUnderLoad(t *testing.T) {
	c := running(t, 3)
	c.awaitFull()
	leader := index(c.shard("kv").GetLeader())
	store := kv.NewStore(c.dial((leader + 1) % 3).Space("kv"))
	var (
		writers  sync.WaitGroup
		acked    atomic.Int64
		finished atomic.Bool
	)
	for range 8 {
		writers.Go(func() {
			for !finished.Load() {
				if _, err := store.Incr(c.ctx, "count", 1); err != nil {
					t.Error(err)
					return
				}
				acked.Add(1)
			}
		})
	}
	c.eventually("writes flow", func() bool { return acked.Load() > 50 })
	c.stop(leader)
	before := acked.Load()
	c.eventually("writes flow again", func() bool { return acked.Load() > before+50 })
	finished.Store(true)
	writers.Wait()
	c.wantValue(store, "count", fmt.Sprint(acked.Load()))
	if c.log.has("no other replica took over") {
		t.Error("the node stopped while it still led")
	}
}

// With a timeout that outlasts the test, only a refused connection can start an election.
func TestKilledLeaderIsReplacedWithoutAnElectionTimeout(t *testing.T) {
	c := plan(t, 3).timeout(2 * patience).run()
	c.awaitFull()
	leader := index(c.shard("kv").GetLeader())
	c.kill(leader)
	must(c.store((leader+1)%3).Put(c.ctx, "k", []byte("v")))(t)
}

func TestIsolatedLeaderIsReplacedAndCatchesUp(t *testing.T) {
	c := plan(t, 3).timeout(briskTimeout).run()
	must(c.store(0).Put(c.ctx, "k", []byte("old")))(t)
	leader := index(c.shard("kv").GetLeader())
	a, b := (leader+1)%3, (leader+2)%3
	c.link(leader, a, inject.Link{Cut: true})
	c.link(leader, b, inject.Link{Cut: true})
	c.link(a, b, inject.Link{Delay: 5 * time.Millisecond})
	must(c.store(a).Put(c.ctx, "k", []byte("new")))(t)

	admin := sharddpb.NewAdminClient(c.raw(leader))
	c.eventually("the isolated node reports trouble", func() bool {
		status := must(admin.Status(c.ctx, &sharddpb.StatusRequest{}))(t)
		return !status.GetHealthy() && len(status.GetProblems()) > 0
	})
	for _, faults := range c.faults {
		faults.Clear()
	}
	c.wantValue(c.store(leader), "k", "new")
}

func TestNodesComeBackOnNewAddresses(t *testing.T) {
	c := running(t, 3)
	must(c.store(0).Put(c.ctx, "k", []byte("v")))(t)
	c.awaitFull()
	moved := freeAddresses(t, 4)

	// With no list to go by, it finds the others at the addresses that it saved.
	c.stop(0)
	c.configs[0].Listen, c.configs[0].Join = strings.Replace(moved[3], "127.0.0.1", "localhost", 1), nil
	c.start(0)
	c.eventually("the layout has the new address", func() bool {
		nodes, _ := c.nodes[1].Client().Admin().Nodes(c.ctx)
		return slices.ContainsFunc(nodes, func(n *sharddpb.NodeStatus) bool {
			return n.GetLive() && n.GetNode().GetAddress() == c.configs[0].Listen
		})
	})

	// When all move at once, only the list helps.
	for i := range c.nodes {
		c.kill(i)
		c.configs[i].Listen, c.configs[i].Join = moved[i], moved[:3]
	}
	c.timeout(briskTimeout).startAll()
	c.wantValue(c.store(1), "k", "v")
	c.awaitFull()
}

func TestNewReplicaCatchesUpBySnapshot(t *testing.T) {
	c := plan(t, 2)
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv", Replicas: 1})
	value := func(i int) string { return strings.Repeat(fmt.Sprint(i), 300<<10) }
	const keys = 8
	for i := range keys {
		must(c.store(0).Put(c.ctx, fmt.Sprint(i), []byte(value(i))))(t)
	}
	shard := c.shard("kv")
	from := index(shard.GetLeader())
	// A split checkpoints both halves, and the right half's log starts after all its data.
	c.finish(c.admin().Split(c.ctx, &sharddpb.SplitRequest{Shard: shard.GetId(), At: []byte("1")}))
	for _, half := range must(c.admin().Shards(c.ctx, &sharddpb.ListShardsRequest{Space: "kv"}))(t) {
		c.finish(c.admin().Move(c.ctx, &sharddpb.MoveRequest{Shard: half.GetId(), Replicas: []string{c.configs[1-from].Name}}))
	}
	c.kill(from)
	for i := range keys {
		c.wantValue(c.store(1-from), fmt.Sprint(i), value(i))
	}
}

func TestNewClientIsServedWhileTheControllerIsDown(t *testing.T) {
	long.Test(t)
	c := plan(t, 3)
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv", Replicas: 1})
	holder := index(c.shard("kv").GetLeader())
	c.kill((holder + 1) % 3)
	c.kill((holder + 2) % 3)
	c.kill(holder)
	c.start(holder)

	outsider := c.dial(holder)
	if status := must(outsider.Admin().Status(c.ctx))(t); status.GetHealthy() || status.GetControllerLeader() != "" {
		t.Fatalf("status with the controller down: %v", status)
	}
	store := kv.NewStore(outsider.Space("kv"))
	must(store.Put(c.ctx, "k", []byte("v")))(t)
	c.wantValue(store, "k", "v", machine.Read(machine.Log))
}
