package shardctl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// mergeTimeouts is how many election timeouts a merge may take once its shards are on the same
// nodes: long enough for a replica to restart and catch up.
const mergeTimeouts = 20

// The steps of a merge, after those of its right shard's move.
const (
	mergeJoining = moveSteps + iota
	mergeElecting
	mergeSteps
)

// Merge starts an operation in which a shard absorbs its right neighbour.
func (c *Controller) Merge(req *sharddpb.MergeRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), dryRun: req.GetDryRun(), reply: reply,
		plan: func(d *draft) (operation, *refusal.Error) { return c.planMerge(d, req) },
	})
}

func (c *Controller) planMerge(d *draft, req *sharddpb.MergeRequest) (operation, *refusal.Error) {
	group := base.GroupID(req.GetShard())
	if group == base.ControllerGroup {
		return operation{}, refusal.New(refusal.Invalid, "shard %d is the controller's, and cannot be merged", group)
	}
	left, refused := c.findShard(group)
	if refused != nil {
		return operation{}, refused
	}
	if left.Space.FSM {
		return operation{}, whyWhole(left, "merged")
	}
	if left.Span.End == "" {
		return operation{}, refusal.New(refusal.Conflict, "shard %d is the last of space %q, so it has no right neighbour to absorb; \"shardctl shards %s\" lists them in order",
			group, left.Space.Name, left.Space.Name)
	}
	right, _ := left.space.shards.Get(&shard{Descriptor: base.Descriptor{Span: base.Span{Start: left.Span.End}}})
	// Both are asked for, so that the balancer does not take one while it lets go of the other.
	_, leftBusy := c.idleShard(d, left.Group)
	_, rightBusy := c.idleShard(d, right.Group)
	if refused := cmp.Or(leftBusy, rightBusy, c.checkRoom(d), c.checkAllLive(left), c.checkAllLive(right), c.checkLeader(left), c.checkLeader(right)); refused != nil {
		return operation{}, refused
	}
	if refused := c.checkSameTime(left, right); refused != nil {
		return operation{}, refused
	}
	for _, id := range newcomers(right, nodesOf(left.Config.Voters)) {
		if refused := c.checkTarget(right, c.layout.nodes[id].GetNode()); refused != nil {
			return operation{}, refusal.New(refused.GetCode(), "shard %d must first move to the nodes of shard %d, but %s", right.Group, group, refused.GetMessage())
		}
	}
	fewer := reduction{"the keys of " + shardText(right), len(right.Config.Voters), len(left.Config.Voters)}
	if refused := fewer.check(d, req.GetConfirm()); refused != nil {
		return operation{}, refused
	}
	return fewer.warn(d, c.newMerge(left, right)), nil
}

func (c *Controller) checkAllLive(s *shard) *refusal.Error {
	switch dead := slices.DeleteFunc(nodesOf(s.Config.Voters), c.alive); {
	case len(dead) == 0:
		return nil
	case c.fresh():
		return refusal.New(refusal.Unavailable, "the controller has not heard from %s yet; try again shortly", c.nameList(dead))
	default:
		return refusal.New(refusal.Conflict, "a merge needs every replica, and shard %d has a dead one on %s; start that node, or move the replica first", s.Group, c.nameList(dead))
	}
}

func (c *Controller) newMerge(left, right *shard) operation {
	voters := nodesOf(left.Config.Voters)
	plan := fmt.Sprintf("merge shard %d into shard %d", right.Group, left.Group)
	if !sameNodes(voters, right.Config.Voters) {
		plan += fmt.Sprintf(", after moving it from %s to %s", c.nameList(nodesOf(right.Config.Voters)), c.nameList(voters))
	}
	op := newOperation(kindMerge, left.Space, left.Group, mergeSteps, plan)
	op.Voters, op.Status.Right = convertIDs[uint64](voters), uint64(right.Group)
	return op
}

func (c *Controller) advanceMerge(op operation, r *run) operation {
	left, right := c.layout.shards[op.shard()], c.layout.shards[op.right()]
	switch {
	case op.GetMerge() == nil:
		return c.gather(op, r, left, right)
	case !right.merged:
		return c.join(op, r, left, right)
	case c.leaderOf(left) == 0 && c.lost(left) == "":
		r.waiting(mergeElecting, "waiting for shard %d to have a leader", left.Group)
		return op
	default:
		return op.done()
	}
}

// gather brings the right shard to the left one's nodes, and then records both as they stand.
func (c *Controller) gather(op operation, r *run, left, right *shard) operation {
	if next, there := c.carry(op, r, right); !there {
		return next
	}
	switch overdue := c.overdue(r, mergeTimeouts); {
	case op.GetUndoing() != "":
		return op.failed(staysApart(op))
	case overdue:
		return op.failed(staysApart(op.undone(fmt.Sprintf("shard %d had no leader or was changing its replicas for %v", left.Group, c.duration(c.timeouts(mergeTimeouts))))))
	case !left.Config.Settled():
		r.waiting(mergeJoining, "waiting for the membership of shard %d to settle", left.Group)
		c.orderNoLearners(left, op.id())
	case c.leaderOf(left) == 0 || c.unrecorded(left) || c.unrecorded(right):
		r.waiting(mergeJoining, "waiting for shard %d to have a leader", left.Group)
	default:
		op = op.clone()
		op.Merge = &pb.Merge{Attempt: uint64(op.id()), Left: side(left), Right: side(right)}
	}
	return op
}

func side(s *shard) *pb.Merge_Side {
	return &pb.Merge_Side{Shard: uint64(s.Group), Epoch: uint64(s.Epoch), ConfigIndex: uint64(s.Config.Index)}
}

// join orders the merge. The left shard's log decides it, so from here on the operation ends only on
// that shard's word, and giving up is one more order, which may come too late.
func (c *Controller) join(op operation, r *run, left, right *shard) operation {
	merge, report := op.GetMerge(), c.reportOf(left)
	if report.GetMergesOver() >= merge.GetAttempt() && report.GetShard().GetEpoch() == merge.GetLeft().GetEpoch() {
		return op.failed(staysApart(op))
	}
	switch {
	case op.GetUndoing() != "":
		r.waiting(mergeJoining, "giving the merge up, because %s", op.GetUndoing())
		if !right.Config.Settled() {
			c.orderNoLearners(right, op.id())
		}
		if !left.Config.Settled() {
			c.orderNoLearners(left, op.id())
		} else {
			c.orderMerge(left, op, wishAbort, pb.MergeStep_STEP_ABORT)
		}
	case uint64(left.Config.Index) != merge.GetLeft().GetConfigIndex() || uint64(right.Config.Index) != merge.GetRight().GetConfigIndex():
		return op.undone("the replicas changed meanwhile")
	case c.overdue(r, mergeTimeouts):
		return op.undone(fmt.Sprintf("the merge did not commit within %v", c.duration(c.timeouts(mergeTimeouts))))
	default:
		r.waiting(mergeJoining, "waiting for shard %d to commit the merge", left.Group)
		c.orderMerge(left, op, wishMerge, pb.MergeStep_STEP_BEGIN)
	}
	return op
}

func (c *Controller) orderMerge(left *shard, op operation, what wish, step pb.MergeStep_Step) {
	if c.due(left, op.id(), what) {
		c.order(left, &pb.Order{Wish: &pb.Order_Merge{Merge: &pb.MergeStep{Step: step, Merge: op.GetMerge()}}})
	}
}

func staysApart(op operation) string {
	reason := cmp.Or(op.GetUndoing(), "not every replica took part in time")
	return fmt.Sprintf("%s, so shards %d and %d stay apart", reason, op.shard(), op.right())
}

// mergeApplied reports whether op is a merge that its left shard has committed, and that the layout
// does not show yet.
func (c *Controller) mergeApplied(op operation) bool {
	if op.GetMerge() == nil {
		return false
	}
	left, right := c.layout.shards[op.shard()], c.layout.shards[op.right()]
	reported := c.track(left.Group).newest
	return !right.merged && reported.Epoch > left.Epoch && reported.Span == base.Span{Start: left.Span.Start, End: right.Span.End}
}

// recordMerge widens the left shard and ends the right one at once, so that the map stays whole.
func (c *Controller) recordMerge(d *draft, op operation) {
	left, right := c.layout.shards[op.shard()], c.layout.shards[op.right()]
	d.put(shardRow(c.track(left.Group).newest, marks{pinned: left.pinned || right.pinned, fixedStart: left.fixedStart}))
	d.put(shardRow(right.Descriptor, marks{merged: true}))
}
