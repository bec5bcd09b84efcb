package shardctl

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// The steps of a split.
const (
	splitMeasuring = iota
	splitCutting
	splitElecting
	splitSteps
)

// Split starts an operation that cuts a shard in two.
func (c *Controller) Split(req *sharddpb.SplitRequest, reply Reply) {
	c.enqueue(request{
		id: req.GetRequestId(), shard: base.GroupID(req.GetShard()), dryRun: req.GetDryRun(), reply: reply,
		plan: func(d *draft) (operation, *refusal.Error) { return c.planSplit(d, req) },
	})
}

func (c *Controller) planSplit(d *draft, req *sharddpb.SplitRequest) (operation, *refusal.Error) {
	group := base.GroupID(req.GetShard())
	if group == base.ControllerGroup {
		return operation{}, refusal.New(refusal.Invalid, "shard %d is the controller's, and cannot be split", group)
	}
	if s := c.layout.shards[group]; s != nil && s.Space.FSM {
		return operation{}, whyWhole(s, "split")
	}
	s, refused := c.idleShard(d, group)
	if refused != nil {
		return operation{}, refused
	}
	if want := base.Epoch(req.GetIfEpoch()); want != 0 && want != s.Epoch {
		return operation{}, refusal.New(refusal.ConditionFailed, "shard %d is at epoch %d, not %d", group, s.Epoch, want)
	}
	var at base.Position
	where := middleText(req.GetByLoad())
	if req.At != nil {
		if req.GetByLoad() {
			return operation{}, refusal.New(refusal.Invalid, "a split is either at a key or by load; give --at or --by, not both")
		}
		at, refused = cutAt(s, req.GetAt())
		if refused != nil {
			return operation{}, refused
		}
		where = "key " + quote(req.GetAt())
	}
	if refused := c.checkLeader(s); refused != nil {
		return operation{}, refused
	}
	op := newSplit(d, s, where)
	op.At, op.ByLoad = []byte(at), req.GetByLoad()
	return op, nil
}

func newSplit(d *draft, s *shard, where string) operation {
	op := newOperation(kindSplit, s.Space, s.Group, splitSteps, fmt.Sprintf("split shard %d at %s", s.Group, where))
	op.Epoch, op.Status.Right = uint64(s.Epoch), uint64(d.newShardID())
	return op
}

func middleText(byLoad bool) string {
	if byLoad {
		return "the middle of its calls"
	}
	return "the middle of its data"
}

func (c *Controller) advanceSplit(op operation, r *run) operation {
	s := c.layout.shards[op.shard()]
	switch {
	case len(op.GetAt()) == 0:
		return c.measure(op, r, s)
	case c.splitOrdered(op) && !s.Config.Settled():
		r.waiting(splitCutting, "waiting for the membership of shard %d to settle", s.Group)
		c.orderNoLearners(s, op.id())
	case c.splitOrdered(op):
		// From here on an order may take effect at any time, so the operation cannot give up.
		r.waiting(splitCutting, "waiting for shard %d to commit the split", s.Group)
		if c.due(s, op.id(), wishSplit) {
			c.order(s, &pb.Order{Wish: &pb.Order_Split{Split: &pb.Split{Epoch: op.GetEpoch(), At: op.GetAt(), Right: uint64(op.right())}}})
		}
	default:
		for _, half := range []*shard{s, c.layout.shards[op.right()]} {
			if c.unrecorded(half) || c.leaderOf(half) == 0 {
				r.waiting(splitElecting, "waiting for shard %d to have a leader", half.Group)
				return op
			}
		}
		return op.done()
	}
	return op
}

// measure finds where to cut. That is recorded before it is ordered, because another leader of the
// controller would be told of another middle.
func (c *Controller) measure(op operation, r *run, s *shard) operation {
	if reason := c.lost(s); reason != "" {
		return op.failed(reason)
	}
	if !r.measured {
		r.waiting(splitMeasuring, "finding the middle of shard %d", s.Group)
		if c.due(s, op.id(), wishMeasure) {
			c.order(s, &pb.Order{Wish: &pb.Order_Measure{Measure: &pb.Measure{ByLoad: op.GetByLoad()}}})
		}
		return op
	}
	at := r.middle
	// The balancer would go on halving the hashes around one large key for ever.
	if at == "" && s.Space.Hashed && !op.GetByLoad() && !op.GetAutomatic() {
		at = middleHash(s.Span)
	}
	if !inside(s.Span, at) {
		return op.failed(c.whyNoMiddle(s, op.GetByLoad()))
	}
	op = op.clone()
	op.At = []byte(at)
	op.Status.Plan += ", " + boundText(s.Space, at)
	return op
}

func (c *Controller) whyNoMiddle(s *shard, byLoad bool) string {
	switch key, hot := c.hotKey(s); {
	case !byLoad:
		return fmt.Sprintf("shard %d has fewer than two keys, so it has no middle; give --at KEY", s.Group)
	case hot:
		return fmt.Sprintf("key %s draws most of the calls of shard %d, and a split never cuts a key", quote(key), s.Group)
	default:
		return fmt.Sprintf("shard %d has had too few calls, or calls to too few keys, for a split to share them out; split it by size, or give --at KEY", s.Group)
	}
}

func (c *Controller) receiveMeasured(m *pb.Measured) {
	s := c.layout.shards[base.GroupID(m.GetShard())]
	if c.lead == nil || s == nil {
		return
	}
	op := c.layout.operations.holderOf(s.Group, s.Space.ID)
	if r := c.lead.runs[op.id()]; r != nil && op.kind() == kindSplit && op.GetEpoch() == m.GetEpoch() && op.GetByLoad() == m.GetByLoad() {
		r.measured, r.middle, c.dirty = true, base.Position(m.GetMiddle()), true
	}
}

// splitOrdered reports whether op is a split that may have been ordered, and whose halves are not
// recorded yet.
func (c *Controller) splitOrdered(op operation) bool {
	return op.kind() == kindSplit && len(op.GetAt()) > 0 && c.layout.shards[op.right()] == nil
}

// splitApplied reports whether, in addition, one of the halves has been reported.
func (c *Controller) splitApplied(op operation) bool {
	return c.splitOrdered(op) && max(c.track(op.shard()).newest.Epoch, c.track(op.right()).newest.Epoch) > base.Epoch(op.GetEpoch())
}

// halves returns what a split must make of its parent. The right half's configuration serves only
// to find its nodes: any report supersedes it, and it proves no replica removed.
func (c *Controller) halves(op operation) (left, right base.Descriptor) {
	left = c.layout.shards[op.shard()].Descriptor
	left.Epoch++
	right = left
	right.Group, right.Config = op.right(), base.Config{Voters: left.Config.Voters}
	left.Span.End, right.Span.Start = base.Position(op.GetAt()), base.Position(op.GetAt())
	return left, right
}

// recordHalves writes both halves at once, whichever was reported, so that the map stays whole.
func (c *Controller) recordHalves(d *draft, op operation) {
	left, right := c.halves(op)
	parent := c.layout.shards[left.Group].marks
	inherited := []marks{parent, {pinned: parent.pinned, fixedStart: !op.GetAutomatic()}}
	for i, half := range []base.Descriptor{left, right} {
		if reported := c.track(half.Group).newest; reported.Span == half.Span && reported.Newer(half) {
			half.Epoch, half.Config = reported.Epoch, reported.Config
		}
		d.put(shardRow(half, inherited[i]))
	}
}
