package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// claimTimeouts is how many election timeouts the balancer keeps off a shard that an operator has
// asked for, so that the next attempt finds it free.
const claimTimeouts = 5

// Why an operation is given up on request.
const (
	cancelled = "an operator cancelled it"
	displaced = "an operator asked for the shard"
)

// CancelOperation gives an operation up, if that is safe, and answers with that operation.
func (c *Controller) CancelOperation(req *sharddpb.CancelOperationRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: func(d *draft) (operation, *refusal.Error) {
		return c.planCancel(d, base.OpID(req.GetId()))
	}})
}

func (c *Controller) planCancel(d *draft, id base.OpID) (operation, *refusal.Error) {
	op, refused := c.findOperation(id)
	switch {
	case refused != nil:
		return operation{}, refused
	case op.running() && op.GetUndoing() != "":
		return op, nil
	case op.GetUndoing() == cancelled && op.GetStatus().GetState() == sharddpb.Operation_STATE_FAILED:
		return op, nil
	case !op.running():
		return operation{}, refusal.New(refusal.Conflict, "operation %d has already ended; \"shardctl ops\" shows how", id)
	}
	next, obstacle := c.abandon(op, cancelled)
	if obstacle != "" {
		return operation{}, refusal.New(refusal.Conflict, "operation %d (%s) cannot be cancelled: %s", id, op.GetStatus().GetPlan(), obstacle)
	}
	if n := c.layout.nodes[op.node()]; n != nil && !n.GetRetired() {
		d.put(nodeRow(&pb.NodeRow{Node: n.GetNode()}))
	}
	d.update(next)
	return next, nil
}

// abandon returns op as it is once it has been given up or has begun to be, or else what prevents that.
func (c *Controller) abandon(op operation, reason string) (next operation, obstacle string) {
	switch op.kind() {
	case kindCreate:
		return op, "some of its shards may exist already; drop the space instead"
	case kindRestore:
		if !c.undoableRestore(op) {
			return op, "its spaces are whole, and in service or about to be; drop them instead"
		}
		return op.undone(reason), ""
	case kindUpgrade:
		return op, "some shards may be at the new version already, and a version never goes down"
	case kindSplit:
		if len(op.GetAt()) > 0 {
			return op, "the shard has been told to split, and may have done so; wait for it, and merge the halves"
		}
	case kindMove:
		if s := c.layout.shards[op.shard()]; s.Config.Joint() || !c.undoable(s, convertIDs[base.NodeID](op.GetVoters())) {
			return op, "the vote is already being handed over; wait for it, and move the shard back"
		}
		return op.undone(reason), ""
	case kindMerge:
		if c.layout.shards[op.right()].merged {
			return op, "the shards have merged already; wait for it, and split the result"
		}
		return op.undone(reason), ""
	}
	return op.undone(reason).failed(reason), ""
}

// claim has the balancer let go of a shard.
func (c *Controller) claim(s *shard) {
	c.track(s.Group).claimed, c.dirty = c.ticks+c.timeouts(claimTimeouts), true
}

// giveWay abandons an automatic operation whose shard has been claimed, if it can.
func (c *Controller) giveWay(op operation) operation {
	claimed := func(group base.GroupID) bool { t := c.lead.trackers[group]; return t != nil && c.ticks < t.claimed }
	if op.GetAutomatic() && op.GetUndoing() == "" && slices.ContainsFunc([]base.GroupID{op.shard(), op.right()}, claimed) {
		op, _ = c.abandon(op, displaced)
	}
	return op
}
