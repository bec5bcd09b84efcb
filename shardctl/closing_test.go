package shardctl

import (
	"slices"
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// withOutliers returns a cluster of seven nodes whose space "s" has one shard, on n3, n4 and n5. The
// controller can do without those three.
func withOutliers(t *testing.T) *cluster {
	c := newCluster(t, unzoned(7)...)
	c.do(&moveReq{Shard: uint64(base.ControllerGroup), Replicas: []string{"n1", "n2", "n3", "n6", "n7"}})
	c.lead(c.groups[base.ControllerGroup], 1)
	c.do(&createReq{Name: "s"})
	c.do(&moveReq{Shard: first, Replicas: []string{"n3", "n4", "n5"}})
	return c
}

func (c *cluster) kill(ids ...base.NodeID) {
	for _, id := range ids {
		c.node(id).kill()
	}
	c.pass(electionTicks + 1)
}

// restore makes one attempt to restore a space.
func (c *cluster) restore(req *sharddpb.RestoreRequest) (op *sharddpb.Operation, refused *refusal.Error) {
	c.leader().Restore(req, func(o *sharddpb.Operation, r *refusal.Error) { op, refused = o, r })
	c.until("an answer", func() bool { return op != nil || refused != nil })
	return op, refused
}

func restoreOf(name string, replicas uint32) *sharddpb.RestoreRequest {
	return &sharddpb.RestoreRequest{Blueprints: []*sharddpb.Blueprint{
		{Space: &sharddpb.Space{Name: name, Machine: "kv"}, Replicas: replicas, Version: 1},
	}}
}

func (c *cluster) notes() string { return strings.Join(c.leader().Status().GetNotes(), "\n") }

func TestANameIsHeldWhileItsOldShardHasAMajority(t *testing.T) {
	c := withOutliers(t)
	c.kill(4, 5)
	c.do(&dropReq{Name: "s"})
	const held = "may still take writes on n4, n5"
	c.refuses(&createReq{Name: "s"}, refusal.Conflict, held)
	_, refused := c.restore(restoreOf("s", 3))
	contains(t, refused.GetMessage(), held)
	contains(t, c.notes(), held)
	c.do(&createReq{Name: "other"})

	c.lead(c.groups[base.ControllerGroup], 2)
	c.pass(2 * electionTicks)
	c.refuses(&createReq{Name: "s"}, refusal.Conflict, held)

	c.node(4).start()
	c.do(&createReq{Name: "s"})
	equal(t, "notes", c.notes(), "")
}

func TestRemovingSilentNodesDoesNotFreeAName(t *testing.T) {
	c := withOutliers(t)
	c.kill(4, 5)
	c.do(&dropReq{Name: "s"})
	c.do(&nodeReq{Name: "n4", Change: sharddpb.ChangeNodeRequest_CHANGE_REMOVE})
	c.refuses(&createReq{Name: "s"}, refusal.Conflict, "--force")
}

func TestForceFreesANameAndDropsNothing(t *testing.T) {
	c := withOutliers(t)
	c.kill(4, 5)
	force := &dropReq{Name: "s", Force: true}
	c.refuses(force, refusal.Conflict, "drops nothing")
	c.do(&dropReq{Name: "s"})
	c.do(force)
	c.refuses(force, refusal.NotFound, "no dropped space")
	c.do(&createReq{Name: "s"})
	c.refuses(force, refusal.Conflict, "drops nothing")
	equal(t, "shards of the new space", len(c.shards("s")), 1)
}

func TestForceIsNotAdvisedWhileALiveSpaceHasTheName(t *testing.T) {
	c := withOutliers(t)
	c.do(&createReq{Name: "next"})
	c.kill(4, 5)
	c.do(&dropReq{Name: "s"})
	// A leader of the first release gives out a name that is held.
	l := c.leader().layout
	l.Named["s"] = l.Named["next"]
	contains(t, c.notes(), "may still take writes on n4, n5")
	equal(t, "force is advised", strings.Contains(c.notes(), "--force"), false)
	c.do(&dropReq{Name: "s", Force: true})
	equal(t, "shards of the live space", len(c.shards("next")), 1)
}

func TestACreateRightAfterADropNeedsNoRetry(t *testing.T) {
	c := withSpace(t, 3)
	for range 3 {
		c.begin(&dropReq{Name: "s"})
		_, refused := c.ask(&createReq{Name: "s"})
		equal(t, "refusal", refused, nil)
	}
}

func TestHearingOfADropIsNotClosing(t *testing.T) {
	c := withSpace(t, 3)
	c.intercept = func(_, _ base.NodeID, note *pb.Note) bool {
		if beat := note.GetBeat(); beat != nil {
			beat.ClosedVersion = new(uint64(0))
		}
		return true
	}
	c.do(&dropReq{Name: "s"})
	c.refuses(&createReq{Name: "s"}, refusal.Unavailable, "until its nodes have closed")
}

func TestANameIsHeldForTheNodesThatAShardWasMovingTo(t *testing.T) {
	for name, request := range map[string]func(c *cluster) *sharddpb.Operation{
		"move": func(c *cluster) *sharddpb.Operation {
			return c.begin(&moveReq{Shard: first + 1, Replicas: []string{"n3", "n4", "n5"}})
		},
		"merge": func(c *cluster) *sharddpb.Operation { return c.begin(&mergeReq{Shard: first}) },
	} {
		t.Run(name, func(t *testing.T) {
			c := withOutliers(t)
			c.do(&splitReq{Shard: first, At: []byte("m")})
			c.do(&moveReq{Shard: first + 1, Replicas: []string{"n1", "n2", "n3"}})
			c.groups[first+1].copying = true
			request(c)
			c.do(&dropReq{Name: "s"})
			sets := c.leader().layout.Shards[first+1].VoterSets()
			equal(t, "sets of voters", len(sets), 2)
			equal(t, "the second", slices.Sorted(slices.Values(sets[1])), []base.NodeID{3, 4, 5})
		})
	}
}

func TestANameIsHeldUntilALeaseHasRunOut(t *testing.T) {
	c := withOutliers(t)
	for _, n := range c.nodes {
		n.view.ClusterID[len(n.view.ClusterID)-1] |= 1
	}
	equal(t, "leases", c.leader().view.ClusterID.Leases(), true)
	c.kill(5)
	dropped := c.ticks
	c.do(&dropReq{Name: "s"})
	c.begin(&createReq{Name: "s"})
	equal(t, "waited for longer than a lease", c.ticks-dropped > electionTicks, true)
}
