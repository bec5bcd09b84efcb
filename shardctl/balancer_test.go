package shardctl

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// aSecond is in ticks.
const aSecond = 10

// balance turns the balancer on, with repair after 20 seconds.
func (c *cluster) balance() {
	c.do(&balancerReq{On: proto.Bool(true), RepairAfterMs: proto.Uint64(20_000)})
}

// automatic returns the operations on users' shards that the balancer has ended.
func (c *cluster) automatic() []layout.Operation {
	return slices.DeleteFunc(slices.Clone(c.leader().layout.Operations.Ended[layout.ByController]), func(op layout.Operation) bool {
		return op.Shard() == base.ControllerGroup
	})
}

func (c *cluster) untilFull() {
	c.t.Helper()
	c.until("full strength", func() bool { return len(c.events) == 0 && c.leader().Status().GetFull() })
}

func TestSettings(t *testing.T) {
	defaults := New(Options{Rand: newCluster(t, "").rand}, nil).GetBalancer()
	equal(t, "on", defaults.GetOn(), true)
	equal(t, "repair after", defaults.GetRepairAfterMs(), 300_000)

	c := withSpace(t, 3)
	thresholds := func() [3]uint64 {
		in := c.leader().ListSpaces().GetSpaces()[0]
		return [3]uint64{in.GetSplitBytes(), in.GetMergeBytes(), in.GetSplitRate()}
	}
	equal(t, "defaults", thresholds(), [3]uint64{256 << 20, 32 << 20, 50_000})
	op := c.do(&setReq{Name: "s", SplitBytes: proto.Uint64(1 << 20)})
	equal(t, "plan", op.GetPlan(), `set space "s" to 3 replicas, to split past 1 MiB or 50000 calls a second, and to merge under 128 KiB`)
	c.do(&setReq{Name: "s", MergeBytes: proto.Uint64(0), SplitRate: proto.Uint64(0)})
	c.balance()
	c.do(&balancerReq{On: proto.Bool(false)})
	c.failOver()
	equal(t, "thresholds", thresholds(), [3]uint64{1 << 20, 0, 0})
	settings := c.leader().GetBalancer()
	equal(t, "on", settings.GetOn(), false)
	equal(t, "repair after", settings.GetRepairAfterMs(), 20_000)
}

func TestNewNodeGetsItsShareAndThenPlanningStops(t *testing.T) {
	c := withShards(t, 3, 24)
	c.add("n4", "", "kv")
	c.pass(5 * aSecond)
	equal(t, "held while the balancer is off", c.held("n4"), [2]uint32{})
	c.balance()
	c.pass(45 * aSecond)
	equal(t, "held", c.held("n4"), [2]uint32{18, 6})
	equal(t, "pinned", slices.ContainsFunc(c.shards("s"), (*sharddpb.ShardStatus).GetPinned), false)
	contains(t, c.automatic()[0].GetStatus().GetReason(), "to even out")
	equal(t, "activity", c.leader().GetBalancer().GetActivity(), "nothing to do")

	version, plans := c.leader().Version(), map[observe.Tick]bool{}
	for range replanTimeouts * electionTicks {
		c.pass(1)
		plans[c.leader().lead.balancer.planned] = true
	}
	equal(t, "plans in a quiet minute, with the one before it", len(plans), 2)
	equal(t, "version", c.leader().Version(), version)
}

func TestRepairWaitsAndANewLeaderWaitsAfresh(t *testing.T) {
	c := withShards(t, 4, 8)
	c.balance()
	c.node(3).kill()
	c.pass(15 * aSecond)
	contains(t, c.leader().GetBalancer().GetActivity(), "waiting for n3")
	c.lead(c.groups[base.ControllerGroup], 2)
	c.pass(15 * aSecond)
	equal(t, "replicas", c.held("n3")[0], 6)
	c.untilFull()
	equal(t, "replicas", c.held("n3")[0], 0)
	equal(t, "controller", c.leader().Status().GetControllerVoters(), []string{"n1", "n2", "n4"})
}

func TestNodeThatKeepsRestartingIsGivenNothing(t *testing.T) {
	c := withShards(t, 3, 6)
	c.pass(3 * aSecond)
	c.node(3).kill()
	c.balance()
	for range 10 {
		c.pass(3)
		c.node(3).start()
		c.pass(aSecond)
		equal(t, "leaders", c.held("n3")[1], 0)
		c.node(3).kill()
	}
	c.node(3).start()
	c.until("its share of leaders", func() bool { return c.held("n3")[1] == 2 })
}

func TestWipedNodeIsRefilled(t *testing.T) {
	c := withShards(t, 3, 6)
	c.do(&balancerReq{On: proto.Bool(true)})
	c.missMount(c.node(3))
	c.untilFull()
	equal(t, "replicas", c.held("n3")[0], 6)
}

func TestReplicaCountIsFollowedExceptWherePinned(t *testing.T) {
	c := withShards(t, 5, 4)
	c.balance()
	c.do(&moveReq{Shard: first, Replicas: []string{"n1", "n2"}, Confirm: true})
	for _, replicas := range []uint32{5, 1} {
		c.do(&setReq{Name: "s", Replicas: &replicas, Confirm: true})
		c.untilFull()
		equal(t, "voters", len(c.shards("s")[1].GetVoters()), int(replicas))
		equal(t, "pinned voters", c.shards("s")[0].GetVoters(), []string{"n1", "n2"})
	}
	c.do(&unpinReq{Shard: first, Confirm: true})
	c.untilFull()
	equal(t, "unpinned voters", len(c.shards("s")[0].GetVoters()), 1)
}

func TestOnlyAutomaticBoundariesAreMergedAway(t *testing.T) {
	c := newCluster(t, unzoned(3)...)
	c.do(&createReq{Name: "s", SplitAt: keys("m")})
	c.do(&splitReq{Shard: second, At: []byte("t")})
	c.balance()
	c.groups[first].keys, c.groups[first].bytes = "c", 300<<20
	c.until("a split", func() bool { return len(c.shards("s")) == 4 })
	c.pass(40 * aSecond)
	equal(t, "shards", len(c.shards("s")), 4)
	for _, g := range c.groups {
		g.bytes = 0
	}
	c.pass(40 * aSecond)
	equal(t, "starts", c.starts("s"), []string{"", "m", "t"})
}

func TestSplitByLoadNeedsALastingLoad(t *testing.T) {
	c := withSpace(t, 3)
	c.balance()
	g := c.groups[first]
	g.keys = "m"
	contains(t, c.wait(c.begin(&splitReq{Shard: first, ByLoad: true})).GetError(), "too few calls")
	for _, rate := range []float64{60_000, 0, 60_000} {
		g.rate = rate
		c.pass(20 * aSecond)
		equal(t, "shards", len(c.shards("s")), 1)
	}
	c.pass(15 * aSecond)
	equal(t, "shards", len(c.shards("s")), 2)
	contains(t, c.automatic()[0].GetStatus().GetPlan(), "the middle of its calls")
}

func TestHotKeyIsReportedAndNotSplit(t *testing.T) {
	c := withSpace(t, 3)
	c.balance()
	c.groups[first].rate, c.groups[first].hotKey = 60_000, []byte("star")
	c.pass(40 * aSecond)
	equal(t, "operations", len(c.automatic()), 0)
	equal(t, "hot key", string(c.shards("s")[0].GetHotKey()), "star")
	status := c.leader().Status()
	equal(t, "full", status.GetFull(), true)
	contains(t, status.GetNotes()[0], `key "star"`)
	contains(t, c.wait(c.begin(&splitReq{Shard: first, ByLoad: true})).GetError(), `key "star" draws most`)
}

func TestFailingSplitBacksOff(t *testing.T) {
	c := withShards(t, 3, 1)
	c.balance()
	c.groups[first].bytes = 1 << 30
	c.pass(100 * aSecond)
	equal(t, "shards", len(c.shards("s")), 1)
	equal(t, "attempts, 2, 4, 8, 16 and 32 seconds apart", len(c.automatic()), 6)
}

func TestAutomaticOperationsDoNotPushOutAnOperators(t *testing.T) {
	c := withSpace(t, 3)
	op := c.do(&transferReq{Shard: first, To: "n2"})
	leader := c.leader()
	for range 2 {
		d := layout.NewDraft(leader.layout, leader.now)
		for range layout.KeptOperations {
			d.Start(newTransfer(leader.view, leader.layout.Shards[first], 2).AsAutomatic("to fill the table").Done())
		}
		leader.writer.start(d, nil)
		c.pass(1)
	}
	list, _ := leader.ListOperations(&sharddpb.ListOperationsRequest{})
	equal(t, "listed", slices.ContainsFunc(list.GetOperations(), func(o *sharddpb.Operation) bool { return o.GetId() == op.GetId() }), true)
}

func TestTransferByHandIsLeftAloneForAWhile(t *testing.T) {
	c := withShards(t, 3, 3)
	c.balance()
	for _, s := range c.shards("s") {
		c.do(&transferReq{Shard: s.GetId(), To: "n2"})
	}
	c.pass(30 * aSecond)
	c.failOver()
	c.pass(560 * aSecond)
	equal(t, "leaders", c.held("n2")[1], 3)
	c.pass(15 * aSecond)
	equal(t, "leaders", c.held("n2")[1], 1)
}

// stalledGrowth returns an automatic move of shard 2 whose learner is not catching up.
func stalledGrowth(t *testing.T) (*cluster, *sharddpb.Operation) {
	c := withSpace(t, 4)
	c.balance()
	c.groups[first].copying = true
	c.do(&setReq{Name: "s", Replicas: proto.Uint32(4)})
	c.until("a learner", func() bool { return len(c.shards("s")[0].GetLearners()) > 0 })
	return c, c.leader().layout.Operations.Running[0].GetStatus()
}

func TestMoveThatFailedIsTriedOnAnotherNode(t *testing.T) {
	c := withSpace(t, 5)
	c.balance()
	c.groups[first].stuck = []uint64{4}
	op := c.begin(&nodeReq{Name: "n3", Change: drain})
	c.succeed(op)
	contains(t, c.automatic()[0].GetStatus().GetError(), "n4 did not answer")
	equal(t, "voters", c.shards("s")[0].GetVoters(), []string{"n1", "n2", "n5"})
}

func TestBalancerGivesWayToAnOperator(t *testing.T) {
	c, op := stalledGrowth(t)
	c.refuses(&splitReq{Shard: first, DryRun: true}, refusal.Busy, "the balancer is working on shard 2")
	c.pass(aSecond)
	equal(t, "state after a dry run", c.operation(op).GetState(), sharddpb.Operation_STATE_RUNNING)
	c.do(&splitReq{Shard: first, At: []byte("m")})
	contains(t, c.operation(op).GetError(), displaced)
}

func TestCancelledAutomaticMoveIsNotStartedAgain(t *testing.T) {
	c, op := stalledGrowth(t)
	c.begin(&cancelReq{Id: op.GetId()})
	c.pass(60 * aSecond)
	equal(t, "operations", len(c.automatic())+len(c.leader().layout.Operations.Running), 1)
}

func BenchmarkController(b *testing.B) {
	c := withShards(b, 3, 10_000)
	c.balance()
	c.pass(3 * aSecond)
	leader := c.leader()
	b.Run("an idle tick with 10000 shards", func(b *testing.B) {
		for b.Loop() {
			leader.Tick()
			leader.Flush(0)
		}
	})
	b.Run("a plan of 10000 shards", func(b *testing.B) {
		for b.Loop() {
			leader.lead.balancer.urgent, leader.lead.balancer.planned = true, 0
			leader.lead.balancer.balance(layout.NewDraft(leader.layout, leader.now))
		}
	})
}
