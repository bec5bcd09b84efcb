package shardctl

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// join adds a node in each of the zones, one at a time.
func (c *cluster) join(zones ...string) {
	for _, zone := range zones {
		c.add(fmt.Sprintf("n%d", len(c.nodes)+1), zone, "kv")
		c.settle()
	}
}

func TestASpaceGrowsAsNodesJoinUnlessItAskedForFewer(t *testing.T) {
	c := newCluster(t, "")
	c.do(&createReq{Name: "default"})
	c.do(&createReq{Name: "one", Replicas: 1})
	c.do(&createReq{Name: "set"})
	c.do(&setReq{Name: "set", Replicas: new(uint32(1))})
	c.do(&setReq{Name: "default", SplitRate: new(uint64(0))})
	c.untilFull()
	saved, _ := c.leader().ListBlueprints(&sharddpb.ListBlueprintsRequest{Space: "default"})
	equal(t, "replicas in a backup", saved.GetBlueprints()[0].GetReplicas(), 3)

	for _, want := range []int{2, 3, 3} {
		before := len(c.shards("default")[0].GetVoters())
		c.do(&balancerReq{On: new(false)})
		c.join("")
		equal(t, "full before it has grown", c.leader().Status().GetFull(), before == want)
		c.do(&balancerReq{On: new(true)})
		c.untilFull()
		equal(t, "replicas by default", len(c.shards("default")[0].GetVoters()), want)
	}
	equal(t, "replicas of one", len(c.shards("one")[0].GetVoters()), 1)
	equal(t, "replicas once set", len(c.shards("set")[0].GetVoters()), 1)
	equal(t, "notes", c.notes(), "")
}

func TestARestoredSpaceWantsTheReplicasOfItsBackup(t *testing.T) {
	for _, test := range []struct{ saved, asked, want uint32 }{{5, 0, 5}, {3, 0, 3}, {1, 0, 1}, {3, 1, 1}} {
		c := newCluster(t, "")
		req := restoreOf("s", test.saved)
		req.Replicas = test.asked
		_, refused := c.restore(req)
		equal(t, "refusal", refused, nil)
		c.join(unzoned(5)...)
		equal(t, fmt.Sprintf("replicas for %+v", test), c.leader().view.DueReplicas(c.leader().layout.Named["s"]), int(test.want))
	}
}

func TestASpaceWithNoRecordOfWhatWasAskedIsNamedAndLeftAlone(t *testing.T) {
	c := newCluster(t, "")
	c.do(&createReq{Name: "s"})
	c.do(&balancerReq{On: new(true)})
	c.leader().layout.Named["s"].Row.WantedReplicas = 0
	equal(t, "notes on one node", c.notes(), "")
	c.join("", "")
	c.untilFull()
	equal(t, "replicas", len(c.shards("s")[0].GetVoters()), 1)
	contains(t, c.notes(), `space "s" keeps 1 replica`)
	c.do(&setReq{Name: "s", Replicas: new(uint32(1))})
	equal(t, "notes once it is settled", c.notes(), "")
}

func TestARestoreDoesNotTakeOneSavedReplicaForAWish(t *testing.T) {
	for asked, want := range map[uint32]uint32{0: 0, 1: 1} {
		c := newCluster(t, "")
		req := restoreOf("s", 1)
		req.Replicas = asked
		_, refused := c.restore(req)
		equal(t, "refusal", refused, nil)
		equal(t, "replicas on record as wanted", c.leader().layout.Named["s"].Row.GetWantedReplicas(), want)
	}
}

func TestGoingBelowThreeReplicasMustBeConfirmed(t *testing.T) {
	pinToOne := &moveReq{Shard: first, Replicas: []string{"n1"}, Confirm: true}
	for name, test := range map[string]struct {
		before             []proto.Message
		refused, confirmed proto.Message
	}{
		"move to one": {refused: &moveReq{Shard: first, Replicas: []string{"n1"}}, confirmed: pinToOne},
		"move to two": {
			refused:   &moveReq{Shard: first, Replicas: []string{"n1", "n2"}},
			confirmed: &moveReq{Shard: first, Replicas: []string{"n1", "n2"}, Confirm: true},
		},
		"set to two": {
			refused:   &setReq{Name: "s", Replicas: new(uint32(2))},
			confirmed: &setReq{Name: "s", Replicas: new(uint32(2)), Confirm: true},
		},
		"set from two to one": {
			before:    []proto.Message{&setReq{Name: "s", Replicas: new(uint32(2)), Confirm: true}},
			refused:   &setReq{Name: "s", Replicas: new(uint32(1))},
			confirmed: &setReq{Name: "s", Replicas: new(uint32(1)), Confirm: true},
		},
		"merge into a shard of one": {
			before:  []proto.Message{&splitReq{Shard: first, At: []byte("m")}, pinToOne},
			refused: &mergeReq{Shard: first}, confirmed: &mergeReq{Shard: first, Confirm: true},
		},
		"unpin in a space of one": {
			before: []proto.Message{
				&moveReq{Shard: first, Replicas: []string{"n1", "n2", "n3"}},
				&setReq{Name: "s", Replicas: new(uint32(1)), Confirm: true},
			},
			refused: &unpinReq{Shard: first}, confirmed: &unpinReq{Shard: first, Confirm: true},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := withSpace(t, 3)
			for _, req := range test.before {
				c.do(req)
			}
			version := c.leader().Version()
			c.refuses(test.refused, refusal.Conflict, "--yes")
			equal(t, "version of the layout", c.leader().Version(), version)
			c.do(test.confirmed)
		})
	}
}

func TestWhatLeavesThreeReplicasOrChangesNothingNeedsNoConfirming(t *testing.T) {
	c := newCluster(t, unzoned(5)...)
	c.do(&createReq{Name: "s", Replicas: 5})
	c.do(&setReq{Name: "s", Replicas: new(uint32(3))})
	c.do(&moveReq{Shard: first, Replicas: []string{"n1", "n2", "n3"}})
	contains(t, c.begin(&moveReq{Shard: first, Replicas: []string{"n1"}, DryRun: true}).GetPlan(), "needs --yes")
	c.do(&createReq{Name: "one", Replicas: 1})
	c.do(&moveReq{Shard: first + 1, Replicas: []string{"n2"}})
}

func TestADrainDoesNotTakeAPinnedShardBelowThreeReplicas(t *testing.T) {
	c := newCluster(t, unzoned(3)...)
	c.do(&createReq{Name: "s", Replicas: 1})
	c.do(&moveReq{Shard: first, Replicas: []string{"n1", "n2", "n3"}})
	c.refuses(&nodeReq{Name: "n3", Change: drain}, refusal.Conflict, "pinned with 3 replicas")
}

func TestStatusNamesPinnedShardsThatAreShort(t *testing.T) {
	c := withSpace(t, 3)
	c.do(&moveReq{Shard: first, Replicas: []string{"n1"}, Confirm: true})
	c.do(&splitReq{Shard: first, At: []byte("m")})
	contains(t, c.notes(), `shard 2 has 1 replica, and space "s" is set to 3; it is pinned`)
	contains(t, c.notes(), "shard 3 has 1 replica")
	c.do(&setReq{Name: "s", Replicas: new(uint32(1)), Confirm: true})
	equal(t, "notes once the space asks for one", c.notes(), "")
}
