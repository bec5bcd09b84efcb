package shardctl

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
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
	committed: func(l *layout.Layout, op layout.Operation) bool { return l.Shards[op.Right()].Merged },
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

func planMerge(e *env, d *layout.Draft, req *sharddpb.MergeRequest) (layout.Operation, *refusal.Error) {
	group := base.GroupID(req.GetShard())
	if group == base.ControllerGroup {
		return layout.Operation{}, refusal.New(refusal.Invalid, "shard %d is the controller's, and cannot be merged", group)
	}
	left, refused := e.Layout.FindShard(group)
	if refused != nil {
		return layout.Operation{}, refused
	}
	if left.Space.FSM {
		return layout.Operation{}, whyWhole(left, "merged")
	}
	if left.Span.End == "" {
		return layout.Operation{}, refusal.New(refusal.Conflict, "shard %d is the last of space %q, "+
			"so it has no right neighbour to absorb; \"shardctl shards %s\" lists them in order",
			group, left.Space.Name, left.Space.Name)
	}
	right := left.RightNeighbour()
	// Both are asked for, so that the balancer does not take one while it lets go of the other.
	_, leftBusy := idleShard(e, d, left.Group)
	_, rightBusy := idleShard(e, d, right.Group)
	if refused := cmp.Or(leftBusy, rightBusy, d.CheckRoom(), checkAllLive(e.View, left), checkAllLive(e.View, right),
		e.CheckLeader(left), e.CheckLeader(right), checkSameTime(e.View, left, right)); refused != nil {
		return layout.Operation{}, refused
	}
	for _, id := range newcomers(right, layout.NodesOf(left.Config.Voters)) {
		if refused := e.CheckTarget(right, e.Layout.Nodes[id].GetNode()); refused != nil {
			return layout.Operation{}, refusal.New(refused.GetCode(), "shard %d must first move to the nodes of "+
				"shard %d, but %s", right.Group, group, refused.GetMessage())
		}
	}
	fewer := reduction{"the keys of " + layout.ShardText(right), len(right.Config.Voters), len(left.Config.Voters)}
	if refused := fewer.check(d, req.GetConfirm()); refused != nil {
		return layout.Operation{}, refused
	}
	return fewer.warn(d, newMerge(e.View, left, right)), nil
}

func checkAllLive(v *observe.View, s *layout.Shard) *refusal.Error {
	switch dead := slices.DeleteFunc(layout.NodesOf(s.Config.Voters), v.Alive); {
	case len(dead) == 0:
		return nil
	case v.NewlyElected():
		return refusal.New(refusal.Unavailable, "the controller has not heard from %s yet; try again shortly",
			v.NameList(dead))
	default:
		return refusal.New(refusal.Conflict, "a merge needs every replica, and shard %d has a dead one on %s; "+
			"start that node, or move the replica first", s.Group, v.NameList(dead))
	}
}

func newMerge(v *observe.View, left, right *layout.Shard) layout.Operation {
	voters := layout.NodesOf(left.Config.Voters)
	plan := fmt.Sprintf("merge shard %d into shard %d", right.Group, left.Group)
	if !layout.SameNodes(voters, right.Config.Voters) {
		plan += fmt.Sprintf(", after moving it from %s to %s",
			v.NameList(layout.NodesOf(right.Config.Voters)), v.NameList(voters))
	}
	op := layout.NewOperation(layout.KindMerge, left.Space, left.Group, mergeSteps, plan)
	op.Voters, op.Status.Right = layout.ConvertIDs[uint64](voters), uint64(right.Group)
	return op
}

func (r *mergeDriver) advance(_ *layout.Draft, op layout.Operation) layout.Operation {
	left, right := r.Layout.Shards[op.Shard()], r.Layout.Shards[op.Right()]
	switch {
	case op.GetMerge() == nil:
		return r.colocate(op, left, right)
	case !right.Merged:
		return r.commit(op, left, right)
	case r.LeaderOf(left) == 0 && r.Lost(left) == "":
		r.waiting(mergeElecting, "waiting for shard %d to have a leader", left.Group)
		return op
	default:
		return op.Done()
	}
}

// colocate brings the right shard to the left one's nodes, and then records both as they stand.
func (r *mergeDriver) colocate(op layout.Operation, left, right *layout.Shard) layout.Operation {
	if next, there := r.moveShard(op, right); !there {
		return next
	}
	switch overdue := r.overdue(mergeTimeouts); {
	case op.GetUndoing() != "":
		return op.Failed(staysApart(op))
	case overdue:
		return op.Failed(staysApart(op.Undone(fmt.Sprintf("shard %d had no leader or was changing its replicas for %v",
			left.Group, r.Duration(r.Timeouts(mergeTimeouts))))))
	case !left.Config.Settled():
		r.waiting(mergeJoining, "waiting for the membership of shard %d to settle", left.Group)
		r.orders.dropLearners(left, op.ID())
	case r.LeaderOf(left) == 0 || r.Unrecorded(left.Group) || r.Unrecorded(right.Group):
		r.waiting(mergeJoining, "waiting for shard %d to have a leader", left.Group)
	default:
		op = op.Clone()
		op.Merge = &pb.Merge{Attempt: uint64(op.ID()), Left: side(left), Right: side(right)}
	}
	return op
}

func side(s *layout.Shard) *pb.Merge_Side {
	return &pb.Merge_Side{Shard: uint64(s.Group), Epoch: uint64(s.Epoch), ConfigIndex: uint64(s.Config.Index)}
}

// commit orders the merge. The left shard's log decides it, so from here on the operation ends only on
// that shard's word, and giving up is one more order, which may come too late.
func (r *mergeDriver) commit(op layout.Operation, left, right *layout.Shard) layout.Operation {
	merge, report := op.GetMerge(), r.ReportOf(left)
	if report.GetMergesOver() >= merge.GetAttempt() && report.GetShard().GetEpoch() == merge.GetLeft().GetEpoch() {
		return op.Failed(staysApart(op))
	}
	switch {
	case op.GetUndoing() != "":
		r.waiting(mergeJoining, "giving the merge up, because %s", op.GetUndoing())
		if !right.Config.Settled() {
			r.orders.dropLearners(right, op.ID())
		}
		if !left.Config.Settled() {
			r.orders.dropLearners(left, op.ID())
		} else {
			r.orderMerge(left, op, orderAbort, pb.MergeStep_STEP_ABORT)
		}
	case uint64(left.Config.Index) != merge.GetLeft().GetConfigIndex() ||
		uint64(right.Config.Index) != merge.GetRight().GetConfigIndex():
		return op.Undone("the replicas changed meanwhile")
	case r.overdue(mergeTimeouts):
		return op.Undone(fmt.Sprintf("the merge did not commit within %v", r.Duration(r.Timeouts(mergeTimeouts))))
	default:
		r.waiting(mergeJoining, "waiting for shard %d to commit the merge", left.Group)
		r.orderMerge(left, op, orderMerge, pb.MergeStep_STEP_BEGIN)
	}
	return op
}

func (r *mergeDriver) orderMerge(left *layout.Shard, op layout.Operation, what orderKind, step pb.MergeStep_Step) {
	r.orders.repeat(left, op.ID(), what, &pb.Order{Wish: &pb.Order_Merge{Merge: &pb.MergeStep{Step: step, Merge: op.GetMerge()}}})
}

func staysApart(op layout.Operation) string {
	reason := cmp.Or(op.GetUndoing(), "not every replica took part in time")
	return fmt.Sprintf("%s, so shards %d and %d stay apart", reason, op.Shard(), op.Right())
}

// mergeApplied reports whether op is a merge that its left shard has committed, and that the layout
// does not show yet.
func mergeApplied(v *observe.View, op layout.Operation) bool {
	if op.GetMerge() == nil {
		return false
	}
	left, right := v.Layout.Shards[op.Shard()], v.Layout.Shards[op.Right()]
	reported := v.Newest(left.Group)
	return !right.Merged && reported.Epoch > left.Epoch && reported.Span == base.Span{Start: left.Span.Start, End: right.Span.End}
}

// recordMerge widens the left shard and ends the right one at once, so that the map stays whole.
func recordMerge(v *observe.View, d *layout.Draft, op layout.Operation) {
	left, right := v.Layout.Shards[op.Shard()], v.Layout.Shards[op.Right()]
	d.Put(layout.ShardRow(v.Newest(left.Group), layout.Marks{Pinned: left.Pinned || right.Pinned, FixedStart: left.FixedStart}))
	d.Put(layout.ShardRow(right.Descriptor, layout.Marks{Merged: true}))
}

func checkSameTime(v *observe.View, left, right *layout.Shard) *refusal.Error {
	if !v.TimesApart(left, right) {
		return nil
	}
	return refusal.New(refusal.Conflict, "the times of shards %d and %d are %v apart, "+
		"so a merge would fire timers early; \"shardctl status\" says which is ahead",
		left.Group, right.Group, (v.TimeAhead(left) - v.TimeAhead(right)).Abs().Round(time.Second))
}
