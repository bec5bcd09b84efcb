package shardctl

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

const second = first + 1

// withNeighbours returns four nodes whose space "s" has shard 2 on n1, n2 and n3, and shard 3 on n2,
// n3 and n4.
func withNeighbours(t testing.TB) *cluster {
	c := withSpace(t, 4)
	c.do(&splitReq{Shard: first, At: []byte("m")})
	c.do(&moveReq{Shard: second, From: "n1", To: "n4"})
	c.do(&unpinReq{Shard: second})
	return c
}

// stalledMerge returns a merge that has begun, and does not commit.
func stalledMerge(t *testing.T) (*cluster, *sharddpb.Operation) {
	c := withNeighbours(t)
	c.groups[first].stalled = true
	op := c.begin(&mergeReq{Shard: first})
	c.until("the merge to begin", func() bool { return c.groups[first].merging != nil })
	return c, op
}

func TestMergeMovesTheRightShardFirst(t *testing.T) {
	c := withNeighbours(t)
	preview := c.begin(&mergeReq{Shard: first, DryRun: true})
	equal(t, "plan", preview.GetPlan(), "merge shard 3 into shard 2, after moving it from n2, n3, n4 to n1, n2, n3")
	equal(t, "right", preview.GetRight(), second)
	equal(t, "reason", c.do(&mergeReq{Shard: first}).GetReason(), "at an operator's request")
	c.pass(2)
	c.checkRecorded()
	equal(t, "starts", c.starts("s"), []string{""})
	equal(t, "pinned", c.shards("s")[0].GetPinned(), false)
	for _, n := range c.nodes {
		_, gone, _ := n.Shard(second)
		equal(t, "gone, and the host told", gone && n.gone[second], true)
	}
	c.refuses(&splitReq{Shard: second}, refusal.NotFound, "was merged")
}

func TestMergeOutlivesTheLeaderAtEveryStep(t *testing.T) {
	req := &mergeReq{RequestId: []byte("once"), Shard: first}
	for steps, ended := 0, false; !ended; steps++ {
		c := withNeighbours(t)
		c.rand = rand.New(rand.NewPCG(uint64(steps), 0))
		next := c.leader().layout.Counters.Operation + 1
		submit(c.leader(), req, func(*sharddpb.Operation, *refusal.Error) {})
		for range steps {
			c.step()
		}
		op := c.leader().layout.Operations.ByID[next]
		ended = op.Exists() && !op.Running()
		c.failOver()
		equal(t, fmt.Sprintf("operation, after a kill at step %d", steps), base.OpID(c.do(req).GetId()), next)
		equal(t, "starts", c.starts("s"), []string{""})
		c.checkRecorded()
	}
}

func TestMergedShardDoesNotComeBack(t *testing.T) {
	c := withNeighbours(t)
	left, right := *c.groups[first], c.groups[second]
	c.do(&mergeReq{Shard: first})
	c.failOver()
	right.Config.Index++
	c.leader().Receive(2, c.node(2).reports(&left, right))
	c.pass(2)
	equal(t, "starts", c.starts("s"), []string{""})

	again := c.do(&splitReq{Shard: first, At: []byte("m")})
	c.node(4).start()
	c.pass(2)
	routes := c.node(4).Routes(2, "m", 2)
	equal(t, "the shard that a fresh copy has there", routes[0].GetShard().GetShard(), again.GetRight())
	c.checkRecorded()
}

func TestMergeHoldsBothShards(t *testing.T) {
	c, _ := stalledMerge(t)
	c.refuses(&splitReq{Shard: first}, refusal.Conflict, "is busy")
	c.refuses(&moveReq{Shard: second, From: "n1", To: "n4"}, refusal.Conflict, "is busy")
	c.do(&dropReq{Name: "s"})
	equal(t, "gone", [2]bool{c.leader().gone[first], c.leader().gone[second]}, [2]bool{true, true})
}

func TestMergeNeedsEveryReplica(t *testing.T) {
	c := withNeighbours(t)
	c.node(1).diskFull = true
	c.pass(1)
	c.refuses(&mergeReq{Shard: first}, refusal.Conflict, `shard 3 must first move to the nodes of shard 2, but the disk of node "n1" is full`)
	c.node(4).kill()
	c.refuses(&mergeReq{Shard: first}, refusal.Conflict, "shard 3 has a dead one on n4")
}

func TestMergeUndoesItsMove(t *testing.T) {
	c := withNeighbours(t)
	c.groups[second].copying = true
	op := c.begin(&mergeReq{Shard: first})
	c.pass(electionTicks)
	c.node(1).kill()
	equal(t, "error", c.wait(op).GetError(), "n1 did not answer for 10s, so shard 3 stays on n2, n3, n4")
	c.checkRecorded()
}

func TestMergeGivesUpOnlyOnTheLeftShardsWord(t *testing.T) {
	c, op := stalledMerge(t)
	c.intercept = noOrders
	c.pass(2 * mergeTimeouts * electionTicks)
	contains(t, c.operation(op).GetStep(), "giving the merge up")
	c.intercept = nil
	equal(t, "error", c.wait(op).GetError(), "the merge did not commit within 20s, so shards 2 and 3 stay apart")
	c.groups[first].stalled = false
	c.do(&mergeReq{Shard: first})
}

func TestMergeThatTheShardAbortsFails(t *testing.T) {
	c, op := stalledMerge(t)
	g := c.groups[first]
	c.stepMerge(g, &pb.MergeStep{Step: pb.MergeStep_STEP_ABORT, Merge: g.merging})
	contains(t, c.wait(op).GetError(), "not every replica took part")
}

func TestMergeIsGivenUpIfALateOrderAddsLearners(t *testing.T) {
	c, op := stalledMerge(t)
	g := c.groups[second]
	c.reconfigure(g, &pb.Reconfigure{ConfigIndex: uint64(g.Config.Index), Nodes: []uint64{1, 2, 4}})
	contains(t, c.wait(op).GetError(), "the replicas changed")
	c.pass(electionTicks)
	c.checkRecorded()
}

func TestAbortRacesCommitAcrossLeaders(t *testing.T) {
	for _, commits := range []bool{false, true} {
		c, op := stalledMerge(t)
		c.intercept = noOrders
		c.begin(&cancelReq{Id: op.GetId()})
		if commits {
			c.commitMerge(c.groups[first])
		}
		c.failOver()
		c.intercept = nil
		equal(t, "done", c.wait(op).GetState() == sharddpb.Operation_STATE_DONE, commits)
		equal(t, "one shard", len(c.shards("s")) == 1, commits)
		c.checkRecorded()
	}
}
