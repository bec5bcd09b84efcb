package shardctl

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
)

// Why an operation is given up on request.
const (
	cancelled = "an operator cancelled it"
	displaced = "an operator asked for the shard"
)

// CancelOperation gives an operation up, if that is safe, and answers with that operation.
func (c *Controller) CancelOperation(req *sharddpb.CancelOperationRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), reply: reply, plan: planWith(planCancel, req)})
}

func planCancel(e *env, d *layout.Draft, req *sharddpb.CancelOperationRequest) (layout.Operation, *refusal.Error) {
	id := base.OpID(req.GetId())
	op, refused := e.Layout.FindOperation(id)
	switch {
	case refused != nil:
		return layout.Operation{}, refused
	case op.Running() && op.GetUndoing() != "":
		return op, nil
	case op.GetUndoing() == cancelled && op.GetStatus().GetState() == sharddpb.Operation_STATE_FAILED:
		return op, nil
	case !op.Running():
		return layout.Operation{}, refusal.New(refusal.Conflict, "operation %d has already ended; "+
			"\"shardctl ops\" shows how", id)
	}
	next, obstacle := abandon(e.Layout, op, cancelled)
	if obstacle != "" {
		return layout.Operation{}, refusal.New(refusal.Conflict, "operation %d (%s) cannot be cancelled: %s",
			id, op.GetStatus().GetPlan(), obstacle)
	}
	if n := e.Layout.Nodes[op.NodeID()]; n != nil && !n.GetRetired() {
		d.Put(layout.NodeRow(&pb.NodeRow{Node: n.GetNode()}))
	}
	d.Update(next)
	return next, nil
}

// abandon returns op as it is once it has been given up or has begun to be, or else what prevents that.
func abandon(l *layout.Layout, op layout.Operation, reason string) (next layout.Operation, obstacle string) {
	switch rules := kinds[op.Kind()]; {
	case rules.committed != nil && rules.committed(l, op):
		return op, rules.tooLate
	case rules.undoes:
		return op.Undone(reason), ""
	default:
		return op.Undone(reason).Failed(reason), ""
	}
}
