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

var mergeRules = kindRules{
	drive:     func(r *run) driver { return &mergeDriver{mover{run: r, reachable: r.began}} },
	committed: func(l *layout, op operation) bool { return l.shards[op.right()].merged },
	tooLate:   "the shards have merged already; wait for it, and split the result",
	undoes:    true,
	applied:   mergeApplied,
	record:    recordMerge,
}

// mergeDriver moves the right shard to the left one's nodes, and then has the left one absorb it.
type mergeDriver struct{ mover }

// Merge starts an operation in which a shard absorbs its right neighbour.
func (c *Controller) Merge(req *sharddpb.MergeRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), dryRun: req.GetDryRun(), reply: reply,
		plan: planWith(planMerge, req),
	})
}

func planMerge(e *env, d *draft, req *sharddpb.MergeRequest) (operation, *refusal.Error) {
	group := base.GroupID(req.GetShard())
	if group == base.ControllerGroup {
		return operation{}, refusal.New(refusal.Invalid, "shard %d is the controller's, and cannot be merged", group)
	}
	left, refused := e.layout.findShard(group)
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
	right := left.rightNeighbour()
	// Both are asked for, so that the balancer does not take one while it lets go of the other.
	_, leftBusy := idleShard(e, d, left.Group)
	_, rightBusy := idleShard(e, d, right.Group)
	if refused := cmp.Or(leftBusy, rightBusy, d.checkRoom(), checkAllLive(e.view, left), checkAllLive(e.view, right),
		e.checkLeader(left), e.checkLeader(right), checkSameTime(e.view, left, right)); refused != nil {
		return operation{}, refused
	}
	for _, id := range newcomers(right, nodesOf(left.Config.Voters)) {
		if refused := e.checkTarget(right, e.layout.nodes[id].GetNode()); refused != nil {
			return operation{}, refusal.New(refused.GetCode(), "shard %d must first move to the nodes of shard %d, but %s", right.Group, group, refused.GetMessage())
		}
	}
	fewer := reduction{"the keys of " + shardText(right), len(right.Config.Voters), len(left.Config.Voters)}
	if refused := fewer.check(d, req.GetConfirm()); refused != nil {
		return operation{}, refused
	}
	return fewer.warn(d, newMerge(e.view, left, right)), nil
}

func checkAllLive(v *view, s *shard) *refusal.Error {
	switch dead := slices.DeleteFunc(nodesOf(s.Config.Voters), v.alive); {
	case len(dead) == 0:
		return nil
	case v.newlyElected():
		return refusal.New(refusal.Unavailable, "the controller has not heard from %s yet; try again shortly", v.nameList(dead))
	default:
		return refusal.New(refusal.Conflict, "a merge needs every replica, and shard %d has a dead one on %s; start that node, or move the replica first", s.Group, v.nameList(dead))
	}
}

func newMerge(v *view, left, right *shard) operation {
	voters := nodesOf(left.Config.Voters)
	plan := fmt.Sprintf("merge shard %d into shard %d", right.Group, left.Group)
	if !sameNodes(voters, right.Config.Voters) {
		plan += fmt.Sprintf(", after moving it from %s to %s", v.nameList(nodesOf(right.Config.Voters)), v.nameList(voters))
	}
	op := newOperation(kindMerge, left.Space, left.Group, mergeSteps, plan)
	op.Voters, op.Status.Right = convertIDs[uint64](voters), uint64(right.Group)
	return op
}

func (r *mergeDriver) advance(_ *draft, op operation) operation {
	left, right := r.layout.shards[op.shard()], r.layout.shards[op.right()]
	switch {
	case op.GetMerge() == nil:
		return r.colocate(op, left, right)
	case !right.merged:
		return r.commit(op, left, right)
	case r.leaderOf(left) == 0 && r.lost(left) == "":
		r.waiting(mergeElecting, "waiting for shard %d to have a leader", left.Group)
		return op
	default:
		return op.done()
	}
}

// colocate brings the right shard to the left one's nodes, and then records both as they stand.
func (r *mergeDriver) colocate(op operation, left, right *shard) operation {
	if next, there := r.moveShard(op, right); !there {
		return next
	}
	switch overdue := r.overdue(mergeTimeouts); {
	case op.GetUndoing() != "":
		return op.failed(staysApart(op))
	case overdue:
		return op.failed(staysApart(op.undone(fmt.Sprintf("shard %d had no leader or was changing its replicas for %v", left.Group, r.duration(r.timeouts(mergeTimeouts))))))
	case !left.Config.Settled():
		r.waiting(mergeJoining, "waiting for the membership of shard %d to settle", left.Group)
		r.orders.dropLearners(left, op.id())
	case r.leaderOf(left) == 0 || r.unrecorded(left.Group) || r.unrecorded(right.Group):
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

// commit orders the merge. The left shard's log decides it, so from here on the operation ends only on
// that shard's word, and giving up is one more order, which may come too late.
func (r *mergeDriver) commit(op operation, left, right *shard) operation {
	merge, report := op.GetMerge(), r.reportOf(left)
	if report.GetMergesOver() >= merge.GetAttempt() && report.GetShard().GetEpoch() == merge.GetLeft().GetEpoch() {
		return op.failed(staysApart(op))
	}
	switch {
	case op.GetUndoing() != "":
		r.waiting(mergeJoining, "giving the merge up, because %s", op.GetUndoing())
		if !right.Config.Settled() {
			r.orders.dropLearners(right, op.id())
		}
		if !left.Config.Settled() {
			r.orders.dropLearners(left, op.id())
		} else {
			r.orderMerge(left, op, orderAbort, pb.MergeStep_STEP_ABORT)
		}
	case uint64(left.Config.Index) != merge.GetLeft().GetConfigIndex() || uint64(right.Config.Index) != merge.GetRight().GetConfigIndex():
		return op.undone("the replicas changed meanwhile")
	case r.overdue(mergeTimeouts):
		return op.undone(fmt.Sprintf("the merge did not commit within %v", r.duration(r.timeouts(mergeTimeouts))))
	default:
		r.waiting(mergeJoining, "waiting for shard %d to commit the merge", left.Group)
		r.orderMerge(left, op, orderMerge, pb.MergeStep_STEP_BEGIN)
	}
	return op
}

func (r *mergeDriver) orderMerge(left *shard, op operation, what orderKind, step pb.MergeStep_Step) {
	r.orders.repeat(left, op.id(), what, &pb.Order{Wish: &pb.Order_Merge{Merge: &pb.MergeStep{Step: step, Merge: op.GetMerge()}}})
}

func staysApart(op operation) string {
	reason := cmp.Or(op.GetUndoing(), "not every replica took part in time")
	return fmt.Sprintf("%s, so shards %d and %d stay apart", reason, op.shard(), op.right())
}

// mergeApplied reports whether op is a merge that its left shard has committed, and that the layout
// does not show yet.
func mergeApplied(v *view, op operation) bool {
	if op.GetMerge() == nil {
		return false
	}
	left, right := v.layout.shards[op.shard()], v.layout.shards[op.right()]
	reported := v.newest(left.Group)
	return !right.merged && reported.Epoch > left.Epoch && reported.Span == base.Span{Start: left.Span.Start, End: right.Span.End}
}

// recordMerge widens the left shard and ends the right one at once, so that the map stays whole.
func recordMerge(v *view, d *draft, op operation) {
	left, right := v.layout.shards[op.shard()], v.layout.shards[op.right()]
	d.put(shardRow(v.newest(left.Group), marks{pinned: left.pinned || right.pinned, fixedStart: left.fixedStart}))
	d.put(shardRow(right.Descriptor, marks{merged: true}))
}
