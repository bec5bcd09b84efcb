package shardctl

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/words"
)

// The steps of a split.
const (
	splitMeasuring = iota
	splitCutting
	splitElecting
	splitSteps
)

var splitRules = kindRules{
	drive:     func(r *run) driver { return &splitDriver{run: r} },
	committed: func(_ *layout.Layout, op layout.Operation) bool { return len(op.GetAt()) > 0 },
	tooLate:   "the shard has been told to split, and may have done so; wait for it, and merge the halves",
	applied:   splitApplied,
	record:    recordHalves,
}

// splitDriver finds where to cut a shard, orders the cut, and waits for both halves to have a leader.
type splitDriver struct {
	*run
	// measured says that the shard has told of its middle, which is empty if there is none.
	measured bool
	middle   base.Position
}

// Split starts an operation that cuts a shard in two.
func (c *Controller) Split(req *sharddpb.SplitRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), shard: base.GroupID(req.GetShard()), dryRun: req.GetDryRun(), reply: reply,
		plan: planWith(planSplit, req),
	})
}

func planSplit(e *env, d *layout.Draft, req *sharddpb.SplitRequest) (layout.Operation, *refusal.Error) {
	group := base.GroupID(req.GetShard())
	if group == base.ControllerGroup {
		return layout.Operation{}, refusal.New(refusal.Invalid, "shard %d is the controller's, and cannot be split", group)
	}
	if s := e.Layout.Shards[group]; s != nil && s.Space.FSM {
		return layout.Operation{}, whyWhole(s, "split")
	}
	s, refused := idleShard(e, d, group)
	if refused != nil {
		return layout.Operation{}, refused
	}
	if want := base.Epoch(req.GetIfEpoch()); want != 0 && want != s.Epoch {
		return layout.Operation{}, refusal.New(refusal.ConditionFailed, "shard %d is at epoch %d, not %d",
			group, s.Epoch, want)
	}
	var at base.Position
	where := middleText(req.GetByLoad())
	if req.At != nil {
		if req.GetByLoad() {
			return layout.Operation{}, refusal.New(refusal.Invalid, "a split is either at a key or by load; "+
				"give --at or --by, not both")
		}
		at, refused = cutAt(s, req.GetAt())
		if refused != nil {
			return layout.Operation{}, refused
		}
		where = "key " + words.Quote(req.GetAt())
	}
	if refused := e.CheckLeader(s); refused != nil {
		return layout.Operation{}, refused
	}
	op := newSplit(d, s, where)
	op.At, op.ByLoad = []byte(at), req.GetByLoad()
	return op, nil
}

func newSplit(d *layout.Draft, s *layout.Shard, where string) layout.Operation {
	op := layout.NewOperation(layout.KindSplit, s.Space, s.Group, splitSteps,
		fmt.Sprintf("split shard %d at %s", s.Group, where))
	op.Epoch, op.Status.Right = uint64(s.Epoch), uint64(d.NewShardID())
	return op
}

func middleText(byLoad bool) string {
	if byLoad {
		return "the middle of its calls"
	}
	return "the middle of its data"
}

func (r *splitDriver) advance(_ *layout.Draft, op layout.Operation) layout.Operation {
	s := r.Layout.Shards[op.Shard()]
	switch {
	case len(op.GetAt()) == 0:
		return r.measure(op, s)
	case splitOrdered(r.Layout, op) && !s.Config.Settled():
		r.waiting(splitCutting, "waiting for the membership of shard %d to settle", s.Group)
		r.orders.dropLearners(s, op.ID())
	case splitOrdered(r.Layout, op):
		// From here on an order may take effect at any time, so the operation cannot give up.
		r.waiting(splitCutting, "waiting for shard %d to commit the split", s.Group)
		r.orders.repeat(s, op.ID(), orderSplit, &pb.Order{Wish: &pb.Order_Split{Split: &pb.Split{Epoch: op.GetEpoch(), At: op.GetAt(), Right: uint64(op.Right())}}})
	default:
		for _, half := range []*layout.Shard{s, r.Layout.Shards[op.Right()]} {
			if r.Unrecorded(half.Group) || r.LeaderOf(half) == 0 {
				r.waiting(splitElecting, "waiting for shard %d to have a leader", half.Group)
				return op
			}
		}
		return op.Done()
	}
	return op
}

// measure finds where to cut. That is recorded before it is ordered, because another leader of the
// controller would be told of another middle.
func (r *splitDriver) measure(op layout.Operation, s *layout.Shard) layout.Operation {
	if reason := r.Lost(s); reason != "" {
		return op.Failed(reason)
	}
	if !r.measured {
		r.waiting(splitMeasuring, "finding the middle of shard %d", s.Group)
		r.orders.repeat(s, op.ID(), orderMeasure, &pb.Order{Wish: &pb.Order_Measure{Measure: &pb.Measure{ByLoad: op.GetByLoad()}}})
		return op
	}
	at := r.middle
	// The balancer would go on halving the hashes around one large key for ever.
	if at == "" && s.Space.Hashed && !op.GetByLoad() && !op.GetAutomatic() {
		at = middleHash(s.Span)
	}
	if !inside(s.Span, at) {
		return op.Failed(r.whyNoMiddle(s, op.GetByLoad()))
	}
	op = op.Clone()
	op.At = []byte(at)
	op.Status.Plan += ", " + layout.BoundText(s.Space, at)
	return op
}

func tooFewKeys(group base.GroupID) string {
	return fmt.Sprintf("shard %d has fewer than two keys, so it has no middle; give --at KEY", group)
}

func (r *splitDriver) whyNoMiddle(s *layout.Shard, byLoad bool) string {
	switch key, hot := r.HotKey(s); {
	case !byLoad:
		return tooFewKeys(s.Group)
	case hot:
		return fmt.Sprintf("key %s draws most of the calls of shard %d, and a split never cuts a key",
			words.Quote(key), s.Group)
	default:
		return fmt.Sprintf("shard %d has had too few calls, or calls to too few keys, for a split to share them out; "+
			"split it by size, or give --at KEY", s.Group)
	}
}

// receiveMeasured passes a shard's middle to the split that has asked for it.
func receiveMeasured(r *runner, m *pb.Measured) {
	s := r.Layout.Shards[base.GroupID(m.GetShard())]
	if s == nil {
		return
	}
	op := r.Layout.Operations.HolderOf(s.Group, s.Space.ID)
	if split, ok := r.runs[op.ID()].(*splitDriver); ok && op.GetEpoch() == m.GetEpoch() && op.GetByLoad() == m.GetByLoad() {
		split.measured, split.middle = true, base.Position(m.GetMiddle())
		r.wake()
	}
}

// splitOrdered reports whether op is a split that may have been ordered, and whose halves are not
// recorded yet.
func splitOrdered(l *layout.Layout, op layout.Operation) bool {
	return op.Kind() == layout.KindSplit && len(op.GetAt()) > 0 && l.Shards[op.Right()] == nil
}

// splitApplied reports whether, in addition, one of the halves has been reported.
func splitApplied(v *observe.View, op layout.Operation) bool {
	return splitOrdered(v.Layout, op) &&
		max(v.Newest(op.Shard()).Epoch, v.Newest(op.Right()).Epoch) > base.Epoch(op.GetEpoch())
}

// halves returns what a split must make of its parent. The right half's configuration serves only
// to find its nodes: any report supersedes it, and it proves no replica removed.
func halves(l *layout.Layout, op layout.Operation) (left, right base.Descriptor) {
	left = l.Shards[op.Shard()].Descriptor
	left.Epoch++
	right = left
	right.Group, right.Config = op.Right(), base.Config{Voters: left.Config.Voters}
	left.Span.End, right.Span.Start = base.Position(op.GetAt()), base.Position(op.GetAt())
	return left, right
}

// recordHalves writes both halves at once, whichever was reported, so that the map stays whole.
func recordHalves(v *observe.View, d *layout.Draft, op layout.Operation) {
	left, right := halves(v.Layout, op)
	parent := v.Layout.Shards[left.Group].Marks
	inherited := []layout.Marks{parent, {Pinned: parent.Pinned, FixedStart: !op.GetAutomatic()}}
	for i, half := range []base.Descriptor{left, right} {
		if reported := v.Newest(half.Group); reported.Span == half.Span && reported.Newer(half) {
			half.Epoch, half.Config = reported.Epoch, reported.Config
		}
		d.Put(layout.ShardRow(half, inherited[i]))
	}
}
