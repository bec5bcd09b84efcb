package shardctl

import (
	"fmt"
	"slices"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
)

func (c *cluster) starts(space string) []string {
	var starts []string
	for _, s := range c.shards(space) {
		starts = append(starts, string(s.GetStart()))
	}
	return starts
}

// spread returns how far apart the fullest and the emptiest node are.
func (c *cluster) spread() (replicas, leaders uint32) {
	var held, led []uint32
	for _, n := range c.leader().ListNodes().GetNodes() {
		held, led = append(held, n.GetReplicas()), append(led, n.GetLeaders())
	}
	return slices.Max(held) - slices.Min(held), slices.Max(led) - slices.Min(led)
}

func TestBoundaries(t *testing.T) {
	c := newCluster(t, unzoned(2)...)
	c.do(&createReq{Name: "range.v-1_", SplitAt: keys("t", "\xff", "g")})
	equal(t, "starts", c.starts("range.v-1_"), []string{"", "g", "t", "\xff"})
	c.do(&createReq{Name: "hashed", Hash: 3})
	equal(t, "starts", c.starts("hashed"), []string{"", "\x55\x55\x55\x55\x55\x55\x55\x55", "\xaa\xaa\xaa\xaa\xaa\xaa\xaa\xaa"})

	listed := c.leader().ListSpaces().GetSpaces()[0]
	equal(t, "replicas by default on two nodes", listed.GetReplicas(), 2)
	equal(t, "bytes", listed.GetBytes(), 300)

	holder, _ := c.leader().ListShards(&sharddpb.ListShardsRequest{Space: "range.v-1_", Key: []byte("h")})
	equal(t, "shards that hold a key", len(holder.GetShards()), 1)
	equal(t, "start of that shard", string(holder.GetShards()[0].GetStart()), "g")

	in, _ := c.leader().Space("range.v-1_")
	routes := c.leader().Routes(in.ID, "g", 2)
	equal(t, "routes", len(routes), 2)
	equal(t, "second route", string(routes[1].GetShard().GetStart()), "t")
}

func TestPlacementIsEven(t *testing.T) {
	for nodes := 1; nodes <= 7; nodes++ {
		c := newCluster(t, unzoned(nodes)...)
		for replicas := 1; replicas <= min(nodes, 5); replicas++ {
			for _, shards := range []uint32{1, 2, 3, 4, 5, 8, 13, 32} {
				c.do(&createReq{Name: "s", Hash: shards, Replicas: uint32(replicas)})
				if held, led := c.spread(); held > 1 || led > 1 {
					t.Errorf("%d shards of %d replicas on %d nodes: nodes differ by %d replicas and %d leaders", shards, replicas, nodes, held, led)
				}
				c.do(&dropReq{Name: "s"})
				for group := range c.groups {
					if group != base.ControllerGroup {
						delete(c.groups, group)
					}
				}
			}
		}
	}
}

func TestPlacementCountsWhatNodesHold(t *testing.T) {
	c := newCluster(t, unzoned(5)...)
	for i := range 20 {
		c.do(&createReq{Name: fmt.Sprint("s", i)})
	}
	if held, led := c.spread(); held > 2 || led > 0 {
		t.Fatalf("nodes differ by %d replicas and %d leaders", held, led)
	}
}

func TestPlacementSpreadsOverZones(t *testing.T) {
	c := newCluster(t, "a", "a", "b", "b", "c", "c")
	c.do(&createReq{Name: "s", Hash: 24})
	for s := range c.leader().layout.UserShards() {
		zones := map[string]bool{}
		for _, m := range s.Config.Voters {
			zones[c.node(m.Node).self.GetZone()] = true
		}
		equal(t, "zones", len(zones), 3)
	}
	if held, led := c.spread(); held > 0 || led > 0 {
		t.Fatalf("nodes differ by %d replicas and %d leaders", held, led)
	}
}

func TestCreateEndsWithItsPlannedLeaderDead(t *testing.T) {
	c := newCluster(t, unzoned(3)...)
	op := c.begin(&createReq{Name: "s", Hash: 6})
	c.node(3).kill()
	c.succeed(op)
	for _, s := range c.shards("s") {
		equal(t, "has a leader", s.GetLeader() != "", true)
	}
}

func TestCreateSteersLeadershipButNotForEver(t *testing.T) {
	for stubborn, want := range map[bool]string{false: "n1", true: "n2"} {
		c := newCluster(t, unzoned(3)...)
		op := c.begin(&createReq{Name: "s"})
		c.refuses(&splitReq{Shard: first}, refusal.Conflict, "busy with operation")
		c.until("the shard", func() bool { return c.groups[first] != nil })
		c.groups[first].stubborn = stubborn
		c.lead(c.groups[first], 2)
		c.succeed(op)
		equal(t, "leader", c.shards("s")[0].GetLeader(), want)
	}
}

func TestLargestSpaceFitsOneWriteAndIsPaced(t *testing.T) {
	c := newCluster(t, unzoned(base.MaxReplicas)...)
	leader := c.leader()
	// Real IDs are long, and so take more room than this cluster's.
	var voters []base.NodeID
	for i := range base.NodeID(base.MaxReplicas) {
		voters = append(voters, base.MaxNodeID-i)
	}
	bound := base.Position(make([]byte, base.MaxBoundaryBytes/base.MaxInitialShards))
	widest := layout.ShardRow(base.Descriptor{
		Group: 1 << 34, Space: base.Space{ID: 1 << 27}, Span: base.Span{Start: bound, End: bound}, Epoch: layout.FirstEpoch, Config: layout.FirstConfig(voters),
	}, layout.Marks{})
	widest.Version = 1 << 41
	const framing, otherRows = 3, 4 << 10
	if size := (widest.SizeVT()+framing)*base.MaxInitialShards + otherRows; size > base.MaxValueBytes {
		t.Fatalf("the largest space takes %d bytes", size)
	}

	c.intercept = func(_, _ base.NodeID, note *pb.Note) bool { return note.GetOrder() == nil }
	op := c.begin(&createReq{Name: "s", Hash: 4 * createWindow})
	c.pass(electionTicks)
	equal(t, "shards ordered while none answers", len(c.creates), createWindow)
	equal(t, "step", c.operation(op).GetStep(), "waiting for 1024 shards to have a leader")
	c.intercept = nil
	c.succeed(op)
	equal(t, "full", leader.Status().GetFull(), true)
}

func TestDropIsProofOnEveryNode(t *testing.T) {
	c := withSpace(t, 4)
	stale := c.node(1).reports(c.groups[first])
	c.intercept = func(_, _ base.NodeID, note *pb.Note) bool { return note.GetReports() == nil }
	split := c.begin(&splitReq{Shard: first, At: []byte("m")})
	right := base.GroupID(split.GetRight())
	c.until("the unreported split", func() bool { return c.groups[right] != nil })
	c.node(4).kill()
	c.do(&dropReq{Name: "s"})
	equal(t, "the split's error", c.wait(split).GetError(), `space "s" was dropped`)

	c.intercept = nil
	c.do(&createReq{Name: "s"})
	c.lead(c.groups[base.ControllerGroup], 2)
	c.leader().Receive(1, stale)
	c.node(4).start()
	c.pass(electionTicks)
	for _, n := range c.nodes {
		equal(t, "gone", n.gone, map[base.GroupID]bool{1: false, first: true, right: true, right + 1: false})
		in, _ := n.Space("s")
		equal(t, "the name's space", in.ID, 3)
		equal(t, "routes in the dropped space", len(n.Routes(2, "", 10)), 0)
	}
	equal(t, "shards", len(c.shards("")), 1)
}
