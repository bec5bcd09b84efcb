package shardctl

import (
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	drain        = sharddpb.ChangeNodeRequest_CHANGE_DRAIN
	drainLeaders = sharddpb.ChangeNodeRequest_CHANGE_DRAIN_LEADERS
	undrain      = sharddpb.ChangeNodeRequest_CHANGE_UNDRAIN
	remove       = sharddpb.ChangeNodeRequest_CHANGE_REMOVE
	replace      = sharddpb.ChangeNodeRequest_CHANGE_REPLACE
)

// withShards returns a cluster whose space "s" has that many shards, of three replicas.
func withShards(t testing.TB, nodes int, shards uint32) *cluster {
	c := newCluster(t, unzoned(nodes)...)
	c.do(&createReq{Name: "s", Hash: shards})
	return c
}

func (c *cluster) states() string {
	var states []string
	for _, n := range c.leader().ListNodes().GetNodes() {
		states = append(states, n.GetState())
	}
	return strings.Join(states, " ")
}

// held returns a node's replicas and leaders.
func (c *cluster) held(name string) [2]uint32 {
	nodes := c.leader().ListNodes().GetNodes()
	n := nodes[slices.IndexFunc(nodes, func(n *sharddpb.NodeStatus) bool { return n.GetNode().GetName() == name })]
	return [2]uint32{n.GetReplicas(), n.GetLeaders()}
}

func TestDrainAndUndrain(t *testing.T) {
	c := withShards(t, 4, 8)
	c.do(&moveReq{Shard: first, Replicas: c.shards("s")[0].GetVoters()})
	before := c.leader().Version()
	plan := c.begin(&nodeReq{Name: "n1", Change: drain, DryRun: true}).GetPlan()
	contains(t, plan, "drain n1, which holds 7 replicas; the controller goes to n4; shard 2 goes to n4;")
	equal(t, "version after a dry run", c.leader().Version(), before)

	op := c.begin(&nodeReq{Name: " n1", Change: drain})
	equal(t, "states", c.states(), "draining active active active")
	equal(t, "ID when asked again", c.begin(&nodeReq{Name: "n1", Change: drain}).GetId(), op.GetId())
	c.succeed(op)
	equal(t, "held", c.held("n1"), [2]uint32{})

	c.node(1).self.Address = "elsewhere:7401"
	c.node(1).start()
	c.settle()
	equal(t, "states", c.states(), "drained active active active")
	c.refuses(&moveReq{Shard: first, From: "n2", To: "n1"}, refusal.Conflict, "takes no replicas")
	c.refuses(&createReq{Name: "t", Replicas: 4}, refusal.Conflict, "leaving out 1 that drain")
	c.do(&createReq{Name: "t", Hash: 4})
	equal(t, "held", c.held("n1"), [2]uint32{})

	c.do(&nodeReq{Name: "n1", Change: undrain})
	equal(t, "states", c.states(), "active active active active")
	c.do(&moveReq{Shard: first, From: "n2", To: "n1"})
}

func TestANodeThatASpaceWillNeedIsNotRemoved(t *testing.T) {
	c := withShards(t, 4, 1)
	c.do(&createReq{Name: "wide", Replicas: 4})
	c.do(&moveReq{Shard: c.shards("wide")[0].GetId(), Replicas: []string{"n1", "n2", "n3"}})
	c.refuses(&nodeReq{Name: "n4", Change: remove}, refusal.Conflict, `space "wide" keeps 4 replicas of each shard, and would be left with 3 nodes`)
}

func TestDrainOfLeadersOnly(t *testing.T) {
	c := withShards(t, 3, 6)
	c.do(&nodeReq{Name: "n1", Change: drainLeaders})
	equal(t, "the controller is led elsewhere", c.leader().id != 1, true)
	c.do(&createReq{Name: "t", Hash: 3})
	equal(t, "held", c.held("n1"), [2]uint32{9, 0})
	c.refuses(&transferReq{Shard: first, To: "n1"}, refusal.Conflict, "takes no leadership")
}

func TestDrainShowsProgressAndCanBeCalledOff(t *testing.T) {
	c := withSpace(t, 4)
	c.groups[first].copying = true
	op := c.begin(&nodeReq{Name: "n3", Change: remove})
	c.pass(3 * electionTicks)
	status := c.operation(op)
	equal(t, "step", status.GetStep(), "n3 still holds 1 replica")
	equal(t, "progress", [2]uint32{status.GetStepsDone(), status.GetSteps()}, [2]uint32{1, 2})

	next := c.begin(&nodeReq{Name: "n3", Change: drain})
	contains(t, c.operation(op).GetError(), "has since asked to drain n3")
	c.begin(&cancelReq{Id: next.GetId()})
	equal(t, "states", c.states(), "active active active active")
}

func TestChangeThatCannotEndIsRefused(t *testing.T) {
	c := withSpace(t, 3)
	refuses := func(req *nodeReq, says string) {
		t.Helper()
		c.pass(2)
		before := c.leader().Version()
		c.refuses(req, refusal.Conflict, says)
		equal(t, "version", c.leader().Version(), before)
	}
	refuses(&nodeReq{Name: "n3", Change: drain}, "for shard 2, no other live node")
	refuses(&nodeReq{Name: "n3", Change: remove, DryRun: true}, "start another node")
	c.add("bare", "")
	c.settle()
	refuses(&nodeReq{Name: "n3", Change: drain}, "has its machine")
	c.do(&moveReq{Shard: first, Replicas: []string{"n2", "n3"}, Confirm: true})
	c.node(1).diskFull = true
	refuses(&nodeReq{Name: "n3", Change: drain}, "disk space")
	c.node(3).kill()
	refuses(&nodeReq{Name: "n3", Change: remove}, "too few of its replicas are live")

	c = newCluster(t, unzoned(3)...)
	c.node(2).kill()
	refuses(&nodeReq{Name: "n3", Change: remove}, "the controller")
	c = newCluster(t, "")
	refuses(&nodeReq{Name: "n1", Change: remove}, "only node")
}

func TestRemovedNodeSaysSoOnceAndFreesItsName(t *testing.T) {
	c := withShards(t, 5, 5)
	c.do(&nodeReq{Name: "n5", Change: remove})
	c.pass(3 * electionTicks)
	equal(t, "states", c.states(), "active active active active")
	equal(t, "full", c.leader().Status().GetFull(), true)
	equal(t, "lines", strings.Count(c.node(5).log.String(), "has been removed"), 1)
	c.checkRecorded()

	fresh := c.add("n5", "", "kv")
	c.until("the name to be taken", func() bool { return c.leader().layout.Member("n5").GetId() == uint64(fresh.id) })
}

func TestReplaceADeadNode(t *testing.T) {
	c := withShards(t, 4, 8)
	c.add("spare", "", "kv")
	c.add("new", "", "kv")
	c.settle()
	c.node(2).kill()
	c.do(&nodeReq{Name: "n2", Change: replace, Replacement: "new"})
	equal(t, "replicas", [2]uint32{c.held("new")[0], c.held("spare")[0]}, [2]uint32{6, 0})
	equal(t, "retired", c.leader().Retired(2), true)
	equal(t, "problems", c.leader().Status().GetProblems(), nil)
}

func TestFullDiskIsGivenNothing(t *testing.T) {
	c := withSpace(t, 4)
	c.node(4).diskFull = true
	c.pass(1)
	c.refuses(&moveReq{Shard: first, From: "n1", To: "n4"}, refusal.Conflict, "is full")
	c.do(&createReq{Name: "t", Hash: 4})
	equal(t, "held", c.held("n4"), [2]uint32{})
}
