package shardctl

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/layout"
)

func TestControllerGrowsWithTheCluster(t *testing.T) {
	c := newCluster(t, "")
	for i, want := range []int{2, 3, 3, 5, 5} {
		c.add(fmt.Sprint("n", i+2), "", "kv")
		c.settle()
		status := c.leader().Status()
		equal(t, "voters", len(status.GetControllerVoters()), want)
		equal(t, "full", status.GetFull(), true)
		equal(t, "users' shards", status.GetShards(), 0)
	}
}

func TestNodeComesBackChanged(t *testing.T) {
	c := newCluster(t, unzoned(3)...)
	n := c.node(3)
	n.kill()
	n.self = proto.CloneOf(n.self)
	n.self.Address, n.self.Machines = "elsewhere:7401", []string{"bank", "kv"}
	n.start()
	c.settle()
	equal(t, "address", c.node(2).Nodes()[2].GetAddress(), "elsewhere:7401")
	c.do(&createReq{Name: "accounts", Machine: "bank", Replicas: 1})
	equal(t, "voters", c.shards("accounts")[0].GetVoters(), []string{"n3"})
}

func TestNameIsTakenOverOnlyFromADeadNode(t *testing.T) {
	c := withSpace(t, 3)
	old, wiped := c.node(3), c.add("n3", "", "kv")
	wiped.self.Address = old.self.GetAddress()
	holder := func() base.NodeID { return base.NodeID(c.leader().layout.Member("n3").GetId()) }
	c.pass(3 * electionTicks)
	equal(t, "holder while the old node lives", holder(), old.id)

	old.kill()
	c.lead(c.groups[base.ControllerGroup], 2)
	c.pass(electionTicks - 1)
	equal(t, "holder under a leader that has only just started", holder(), old.id)
	c.settle()
	equal(t, "holder", holder(), wiped.id)
	equal(t, "controller", c.leader().Status().GetControllerVoters(), []string{"n1", "n2", "n3"})
	equal(t, "voters", c.shards("s")[0].GetVoters(), []string{"n1", "n2", "n3 (former)"})
	contains(t, strings.Join(c.leader().Status().GetProblems(), "\n"), "shard 2 has lost its replica on n3 (former)")

	c.do(&moveReq{Shard: first, From: "n3", To: "n3"})
	equal(t, "full", c.leader().Status().GetFull(), true)
}

func TestTwoNewNodesWithOneName(t *testing.T) {
	c := newCluster(t, "")
	c.add("twin", "", "kv")
	c.add("twin", "", "kv")
	c.pass(3 * electionTicks)
	equal(t, "nodes", len(c.leader().layout.Nodes), 2)
}

func TestOperationFailsWhenMostOfItsShardsVotersAreRetired(t *testing.T) {
	c := newCluster(t, unzoned(3)...)
	op := c.begin(&createReq{Name: "s", Hash: 3, Replicas: 1})
	c.node(3).kill()
	c.pass(1)
	d := layout.NewDraft(c.leader().layout, 0)
	d.Put(layout.NodeRow(&pb.NodeRow{Node: c.node(3).self, Retired: true}))
	c.leader().writer.start(d, nil)
	contains(t, c.wait(op).GetError(), "lost its majority")
}
