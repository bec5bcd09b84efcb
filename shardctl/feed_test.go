package shardctl

import (
	"fmt"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/shardctl/layout"
)

// withLargeLayout returns a cluster whose layout takes several pages.
func withLargeLayout(t testing.TB) *cluster {
	c := newCluster(t, unzoned(4)...)
	var bounds [][]byte
	for i := range 120 {
		bounds = append(bounds, fmt.Appendf(nil, "%04000d", i))
	}
	c.do(&createReq{Name: "s", SplitAt: bounds})
	c.do(&createReq{Name: "t", SplitAt: bounds})
	return c
}

func TestLayoutIsPagedFromReplicasAndFromPeers(t *testing.T) {
	c := withLargeLayout(t)
	replica, outsider := c.node(3), c.node(4)
	pages := 0
	c.intercept = func(from, to base.NodeID, note *pb.Note) bool {
		if note.GetLayoutChanges() == nil {
			return true
		}
		if size := note.SizeVT(); size > (512+16)<<10 {
			t.Errorf("a page has %d bytes", size)
		}
		if to == outsider.id {
			pages++
		}
		return to == outsider.id
	}
	replica.start()
	outsider.start()
	c.pass(2)
	equal(t, "pages", pages, 4)
	for _, n := range []*fakeNode{replica, outsider} {
		equal(t, "version", n.Version(), c.leader().Version())
		equal(t, "shards", len(n.layout.Shards), 1+2*121)
	}
}

func TestCopyWaitsForAWholeState(t *testing.T) {
	c := withLargeLayout(t)
	c.pass(2)
	ahead, behind, joiner := c.node(1), c.node(3), c.node(4)
	behind.dead, joiner.dead = true, true
	// The split rewrites the row of the first shard, so the leader's first page lacks it.
	c.do(&transferReq{Shard: first, To: "n2"})
	c.do(&splitReq{Shard: first, At: []byte("\x01")})
	joiner.start()
	take := func(from *fakeNode) {
		joiner.Receive(from.id, &pb.Note{Body: &pb.Note_LayoutChanges{LayoutChanges: from.layout.Changes(joiner.feed.cursor)}})
	}
	take(ahead)
	for joiner.feed.cursor < behind.Version() {
		take(behind)
	}
	equal(t, "version with a row missing", joiner.Version(), 0)
	take(ahead)
	equal(t, "version", joiner.Version(), ahead.Version())
	joiner.checkWhole()
}

func TestPagesThatDoNotFitAreIgnored(t *testing.T) {
	c := withSpace(t, 3)
	n := c.node(2)
	version := n.Version()
	for _, changes := range []*pb.LayoutChanges{
		n.layout.Changes(0),
		{Since: version + 1, Version: version + 2, Latest: version + 2},
		{Since: version, Version: version + 1, Latest: version + 1, Rows: [][]byte{[]byte("garbage")}},
		{Since: version, Version: version + 1, Latest: version + 1, Rows: [][]byte{{}}},
	} {
		n.Receive(1, &pb.Note{Body: &pb.Note_LayoutChanges{LayoutChanges: changes}})
		equal(t, "version", n.Version(), version)
	}
}

func TestWriteIsACompareAndSet(t *testing.T) {
	c := withSpace(t, 3)
	d := layout.NewDraft(c.leader().layout, 0)
	d.NewShardID()
	section := layout.AppendWrite(wire.BeginSection(nil, base.ClientID{}, 1), 1, 0, d.Seal())
	applied := c.applied
	for _, want := range []wire.Status{wire.OK, wire.Failed} {
		result, _, _ := wire.NextResult(c.run(section).GetResults())
		equal(t, "status", result.Status, want)
	}
	c.applied = applied

	// The leader has not seen that write. It loses once, reads the layout and decides again.
	op := c.do(&splitReq{Shard: first, At: []byte("m")})
	equal(t, "right half", op.GetRight(), first+2)
}

func TestIdleClusterWritesAndOrdersNothing(t *testing.T) {
	c := withSpace(t, 4)
	c.pass(2)
	applied := c.applied
	c.intercept = func(_, _ base.NodeID, note *pb.Note) bool {
		if note.GetBeat() == nil && note.GetReports() == nil && note.GetReportsSeen() == nil {
			t.Errorf("an idle cluster sent %v", note)
		}
		return true
	}
	c.pass(5 * electionTicks)
	equal(t, "applied index", c.applied, applied)
}

func BenchmarkTickWithManyShards(b *testing.B) {
	c := newCluster(b, unzoned(3)...)
	c.do(&createReq{Name: "s", Hash: base.MaxInitialShards})
	leader := c.leader()
	for b.Loop() {
		leader.Tick()
		leader.Flush(0)
	}
}
