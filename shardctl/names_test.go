package shardctl

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/shardctl/layout"
)

// repairTicks is the --repair-after of these tests.
const repairTicks = 20 * electionTicks

// withRepair returns a cluster whose balancer is on, and whose one shard is on the named nodes.
func withRepair(t *testing.T, nodes int, voters ...string) *cluster {
	c := newCluster(t, unzoned(nodes)...)
	c.do(&createReq{Name: "s", Replicas: uint32(len(voters))})
	c.do(&moveReq{Shard: first, Replicas: voters})
	c.do(&balancerReq{On: proto.Bool(true), RepairAfterMs: proto.Uint64(repairTicks * 100)})
	return c
}

// missMount restarts a node at its address on an empty directory, and returns the node that results.
func (c *cluster) missMount(n *fakeNode) *fakeNode {
	n.kill()
	empty := c.add(n.self.GetName(), "", "kv")
	empty.self.Address = n.self.GetAddress()
	return empty
}

func (c *cluster) isMember(n *fakeNode) bool {
	return layout.IDOf(c.leader().layout.Member(n.self.GetName())) == n.id
}

func (c *cluster) awaitMembers(nodes ...*fakeNode) {
	c.t.Helper()
	c.until("a full cluster with those members", func() bool {
		return c.serving() != nil && c.leader().Status().GetFull() &&
			!slices.ContainsFunc(nodes, func(n *fakeNode) bool { return !c.isMember(n) })
	})
}

func notes(n *fakeNode) string { return strings.Join(n.Status().GetNotes(), "\n") }

func TestNamesakeElsewhereWaitsOutARestart(t *testing.T) {
	c := withRepair(t, 3, "n1", "n2", "n3")
	for _, n := range c.nodes {
		c.add(n.self.GetName(), "", "kv")
	}
	c.pass(2 * repairTicks)
	contains(t, notes(c.leader()), "the member is live")
	for _, n := range c.nodes[:3] {
		n.kill()
		c.pass(repairTicks / 2)
		contains(t, notes(c.leader()), "may only be restarting")
		n.start()
		c.awaitMembers(c.nodes[:3]...)
	}
	equal(t, "nodes that were ever admitted", len(c.leader().layout.Nodes), 3)
}

func TestNamesakeDoesNotAskANodeOfTheFirstRelease(t *testing.T) {
	c := withRepair(t, 3, "n1", "n2", "n3")
	stray, newcomer := c.add("n3", "", "kv"), c.add("n4", "", "kv")
	layout.Announce(stray.self, base.ClusterV2)
	layout.Announce(newcomer.self, base.ClusterV2)
	asked := false
	c.intercept = func(from, to base.NodeID, note *pb.Note) bool {
		asked = asked || from == stray.id && to != from && note.GetRegister() != nil
		return true
	}
	c.until("a node with a name of its own to join", func() bool { return c.isMember(newcomer) })
	newcomer.kill()
	c.leader().kill()
	c.pass(5 * electionTicks)
	equal(t, "asked", asked, false)

	for _, n := range c.nodes[:3] {
		n.self = proto.CloneOf(n.self)
		layout.Announce(n.self, base.ClusterV2)
		n.start()
	}
	c.until("the namesake to ask", func() bool { return asked })
}

func TestNamesakeElsewhereTakesOverAfterRepairAfter(t *testing.T) {
	c := withRepair(t, 3, "n1", "n2", "n3")
	old, heir := c.node(3), c.add("n3", "", "kv")
	old.kill()
	c.pass(repairTicks - electionTicks)
	equal(t, "taken early", c.isMember(heir), false)
	c.awaitMembers(heir)

	old.start()
	c.pass(3 * electionTicks)
	equal(t, "taken from a live member", c.isMember(old), false)
	contains(t, old.log.String(), "keep this data directory")
	heir.kill()
	c.awaitMembers(old)
}

func TestReplaceGivesANameToItsNamesake(t *testing.T) {
	for _, dead := range []bool{false, true} {
		c := withRepair(t, 3, "n1", "n2", "n3")
		c.do(&balancerReq{On: proto.Bool(false)})
		c.refuses(&nodeReq{Name: "n3", Change: replace, Replacement: "n3"}, refusal.Invalid, "no other node waits")
		heir, other := c.add("n3", "", "kv"), c.add("n3", "", "kv")
		if dead {
			c.node(3).kill()
		}
		c.pass(2 * electionTicks)
		c.refuses(&nodeReq{Name: "n3", Change: replace, Replacement: "n3"}, refusal.Conflict, other.self.GetAddress())
		c.do(&nodeReq{Name: "n3", Change: replace, Replacement: heir.self.GetAddress()})
		c.awaitMembers(heir)
		equal(t, "removed", c.leader().layout.Nodes[3].GetRemoved(), true)
	}
}

func TestNodeThatAShardNeedsKeepsItsName(t *testing.T) {
	for name, voters := range map[string][]string{"a majority": {"n3", "n4", "n5"}, "two": {"n4", "n5"}} {
		t.Run(name, func(t *testing.T) {
			c := withRepair(t, 5, voters...)
			n4, n5 := c.node(4), c.node(5)
			empty := []*fakeNode{c.missMount(n4), c.missMount(n5)}
			c.pass(2 * repairTicks)
			equal(t, "retired", c.leader().Retired(4) || c.leader().Retired(5), false)
			contains(t, notes(c.leader()), `shard 2 of space "s" has no majority without`)
			contains(t, empty[0].log.String(), "missed mount")
			c.refuses(&nodeReq{Name: "n4", Change: replace, Replacement: "n4"}, refusal.Conflict, "no majority without")
			c.refuses(&nodeReq{Name: "n4", Change: replace, Replacement: "n1"}, refusal.Conflict, "too few")
			c.refuses(&nodeReq{Name: "n4", Change: remove}, refusal.Conflict, "too few")

			for i, n := range []*fakeNode{n4, n5} {
				empty[i].kill()
				n.start()
			}
			c.awaitMembers(n4, n5)
			equal(t, "errors", n4.log.String()+n5.log.String(), "")
		})
	}
}

func TestErasedNodeIsRefilledOnceItsOnlyCopyIsGivenUp(t *testing.T) {
	c := withRepair(t, 3, "n3")
	erased := c.missMount(c.node(3))
	c.pass(2 * repairTicks)
	equal(t, "member", c.isMember(erased), false)
	contains(t, notes(c.leader()), "drop the space")
	c.do(&dropReq{Name: "s"})
	c.awaitMembers(erased)
}

func TestStatusNamesNamesakesWhileTheControllerHasNoLeader(t *testing.T) {
	c := withRepair(t, 3, "n1", "n2", "n3")
	empty := c.missMount(c.node(2))
	c.missMount(c.node(3))
	c.pass(3 * electionTicks)
	contains(t, notes(c.node(1)), "the controller has no majority without the member's data directory: start n3")
	contains(t, notes(empty), "start n2 on that directory")
}

func TestDisplacedNodeComesBackAsAMember(t *testing.T) {
	for name, away := range map[string]int{"at once": 0, "part way": 3 * electionTicks, "much later": 2 * repairTicks} {
		t.Run(name, func(t *testing.T) {
			c := withRepair(t, 3, "n1", "n2", "n3")
			c.groups[first].copying = away < repairTicks
			n3, began := c.node(3), c.ticks
			empty := c.missMount(n3)
			c.until("the name to pass", func() bool { return c.isMember(empty) })
			equal(t, "waited for --repair-after", c.ticks-began >= repairTicks, false)
			c.pass(away)
			empty.kill()
			n3.start()
			c.groups[first].copying = false
			c.awaitMembers(n3)
			equal(t, "voters", c.shards("s")[0].GetVoters(), []string{"n1", "n2", "n3"})
		})
	}
}

// The last release retires a node whatever needs it, and such a node never asks for its name again.
func TestNodeThatTheLastReleaseRetiredComesBack(t *testing.T) {
	c := withRepair(t, 3, "n3")
	n3 := c.node(3)
	empty := c.missMount(n3)
	d := layout.NewDraft(c.leader().layout, 0)
	d.Put(layout.NodeRow(&pb.NodeRow{Node: n3.self, Retired: true, Replacement: uint64(empty.id)}))
	d.Put(layout.NodeRow(&pb.NodeRow{Node: empty.self}))
	c.leader().writer.start(d, nil)
	c.pass(3 * electionTicks)
	contains(t, strings.Join(c.leader().Status().GetProblems(), "\n"), "bring back n3 (former)")

	c.intercept = func(_, _ base.NodeID, note *pb.Note) bool { return note.GetRegister() == nil }
	empty.kill()
	n3.start()
	c.awaitMembers(n3)
}

func TestOneNodeAtATimeIsOnProbation(t *testing.T) {
	c := withRepair(t, 3, "n1", "n2", "n3")
	second := c.missMount(c.node(2))
	c.awaitMembers(second)
	contains(t, notes(c.leader()), "node n2 has lately changed its data directory")
	third := c.missMount(c.node(3))
	c.pass(repairTicks / 2)
	equal(t, "member", c.isMember(third), false)
	contains(t, notes(c.leader()), "node replace n3 n3")
	c.awaitMembers(second, third)
	c.until("the last probation to end", func() bool { return notes(c.leader()) == "" })
}

func TestNoShardIsMadeToDependOnANodeOnProbation(t *testing.T) {
	c := withRepair(t, 3, "n1", "n2", "n3")
	empty := c.missMount(c.node(3))
	c.awaitMembers(empty)
	c.do(&createReq{Name: "single", Hash: 12, Replicas: 1})
	c.pass(repairTicks / 2)
	equal(t, "replicas", c.held("n3")[0], 1)
	c.until("its share", func() bool { return c.held("n3")[0] > 1 })
}
