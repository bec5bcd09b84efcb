package processes

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/testkit/long"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/planner"
)

func TestClusterLooksAfterItself(t *testing.T) {
	long.Test(t)
	if testing.Short() {
		t.Skip("waits for the balancer")
	}
	// They mostly wait, so all run at once. t.Parallel would allow only one for each core.
	var running sync.WaitGroup
	for name, story := range map[string]func(*rig){
		"nodes join, die and are wiped": joinDieAndWipe,
		"a space grows and shrinks":     growAndShrink,
		"load splits and a key is hot":  splitByLoad,
	} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				r := startRig(t, faultd, 3, time.Second)
				story(r)
				_, err := r.NewInspector().Inspect(r.ctx)
				r.must(err)
			})
		})
	}
	running.Wait()
}

func joinDieAndWipe(r *rig) {
	const space, shards, replicas = "accounts", 24, 3
	d := r.startDepositors(r.createSpace(&sharddpb.CreateSpaceRequest{Name: space, Machine: "bank", Hash: shards}), bankTeller, longRest)

	r.t.Log("a fourth node joins")
	joiner, err := r.Add()
	r.must(err)
	r.must(joiner.Start(r.ctx))
	r.awaitNode(joiner, "to get its share", func(n *sharddpb.NodeStatus) bool {
		return nearShare(n.GetReplicas(), shards*replicas, 4) && nearShare(n.GetLeaders(), shards, 4)
	})
	r.must(r.Settle(r.ctx))
	d.awaitProgress()

	r.t.Log("the controller's leader is killed for good")
	r.finish(r.admin.SetBalancer(r.ctx, &sharddpb.SetBalancerRequest{RepairAfterMs: new(uint64(2000))}))
	dead := r.controllerLeader()
	dead.Kill()
	r.awaitNode(dead, "to hold nothing", func(n *sharddpb.NodeStatus) bool { return n.GetReplicas() == 0 })
	r.must(r.Settle(r.ctx))
	d.awaitProgress()

	r.t.Log("another is wiped, and must not have to wait for a repair")
	r.finish(r.admin.SetBalancer(r.ctx, &sharddpb.SetBalancerRequest{RepairAfterMs: new(uint64(time.Hour.Milliseconds()))}))
	wiped := r.Nodes[slices.IndexFunc(r.Nodes, func(n *proctest.Node) bool { return n != dead })]
	former := r.awaitNode(wiped, "to be listed", (*sharddpb.NodeStatus).GetLive).GetNode().GetId()
	r.must(wiped.Wipe())
	r.must(wiped.Start(r.ctx))
	r.awaitNode(wiped, "to be refilled as a new node", func(n *sharddpb.NodeStatus) bool {
		return n.GetNode().GetId() != former && n.GetReplicas() == shards
	})
	r.must(r.Settle(r.ctx))
	d.awaitProgress()
	d.audit(space)
}

func nearShare(got uint32, total, nodes float64) bool {
	share := total / nodes
	return math.Abs(float64(got)-share) <= share/10
}

func growAndShrink(r *rig) {
	const (
		space                 = "kv"
		splitBytes            = 16 << 10
		fillers, fillerBytes  = 24 * accounts, 1 << 10
		fewestShards, writers = fillers * fillerBytes / splitBytes, 16
	)
	d := r.startDepositors(r.createSpace(&sharddpb.CreateSpaceRequest{Name: space}), kvTeller, longRest)
	r.finish(r.admin.SetSpace(r.ctx, &sharddpb.SetSpaceRequest{Name: space, SplitBytes: new(uint64(splitBytes)), MergeBytes: new(uint64(splitBytes / 4))}))
	store := kv.NewStore(d.space)
	// The fillers lie between the accounts, so that every split and merge is near some deposits.
	eachFiller := func(do func(key string) error) {
		var calls errgroup.Group
		calls.SetLimit(writers)
		for i := range fillers {
			calls.Go(func() error { return do(fmt.Sprint(accountName(i%accounts), "/", i)) })
		}
		r.must(calls.Wait())
	}

	eachFiller(func(key string) error {
		_, err := store.Put(r.ctx, key, make([]byte, fillerBytes))
		return err
	})
	grown := r.awaitShards(space, "the space to grow", func(shards []*sharddpb.ShardStatus) bool { return len(shards) >= fewestShards })
	r.t.Logf("it has grown to %d shards", len(grown))
	d.awaitProgress()

	eachFiller(func(key string) error { return store.Delete(r.ctx, key) })
	r.awaitShards(space, "the space to shrink", func(shards []*sharddpb.ShardStatus) bool { return len(shards) == 1 })
	d.awaitProgress()
	d.audit(space)
}

func splitByLoad(r *rig) {
	// The depositors make several times splitRate calls together, and a quarter of it on one account.
	const space, splitRate, readers = "accounts", 100, 32
	d := r.startDepositors(r.createSpace(&sharddpb.CreateSpaceRequest{Name: space, Machine: "bank"}), bankTeller, longRest)
	r.finish(r.admin.SetSpace(r.ctx, &sharddpb.SetSpaceRequest{Name: space, SplitRate: new(uint64(splitRate))}))
	// The data is far too small to be split by size.
	r.awaitShards(space, "splits by load", func(shards []*sharddpb.ShardStatus) bool { return len(shards) >= 4 })

	hot := accountName(accounts / 3)
	ctx, stop := context.WithCancel(r.ctx)
	var reading sync.WaitGroup
	defer reading.Wait()
	defer stop()
	for range readers {
		reading.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(longRest / 3) {
				if _, err := bankTeller(ctx, d.space, hot, 0); err != nil && ctx.Err() == nil {
					r.t.Errorf("a read of the hot key failed: %v", err)
					return
				}
			}
		})
	}
	// The balancer says this only of a shard that has been hot for long enough to be split.
	r.await("the balancer to leave the hot key's shard whole", func() error {
		balancer, err := r.admin.Balancer(r.ctx)
		if err == nil && !strings.Contains(balancer.GetActivity(), planner.SingleHotKey.String()) {
			err = fmt.Errorf("it says %q", balancer.GetActivity())
		}
		return err
	})
	shards := r.awaitShards(space, "the hot key to be named", func(shards []*sharddpb.ShardStatus) bool {
		return slices.ContainsFunc(shards, func(s *sharddpb.ShardStatus) bool { return string(s.GetHotKey()) == hot })
	})
	if len(shards) > accounts {
		r.t.Errorf("%d keys were split into %d shards", accounts, len(shards))
	}
	r.await("a healthy status that names the hot key", func() error {
		status, err := r.admin.Status(r.ctx)
		if err == nil && (!status.GetHealthy() || !strings.Contains(strings.Join(status.GetNotes(), "\n"), hot)) {
			err = fmt.Errorf("it is %v", status)
		}
		return err
	})
	d.awaitProgress()
	d.audit(space)
}

func (r *rig) awaitNode(n *proctest.Node, what string, ok func(*sharddpb.NodeStatus) bool) (found *sharddpb.NodeStatus) {
	r.t.Helper()
	r.await(n.Name+" "+what, func() error {
		nodes, err := r.admin.Nodes(r.ctx)
		if err != nil {
			return err
		}
		for _, found = range nodes {
			if found.GetNode().GetName() == n.Name && ok(found) {
				return nil
			}
		}
		return fmt.Errorf("the nodes are %v", nodes)
	})
	return found
}

func (r *rig) awaitShards(space, what string, ok func([]*sharddpb.ShardStatus) bool) (shards []*sharddpb.ShardStatus) {
	r.t.Helper()
	r.await(what, func() (err error) {
		if shards, err = r.admin.Shards(r.ctx, &sharddpb.ListShardsRequest{Space: space}); err == nil && !ok(shards) {
			err = fmt.Errorf("it has %d shards: %v", len(shards), shards)
		}
		return err
	})
	return shards
}
