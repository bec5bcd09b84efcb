package shardctl

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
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

func planCancel(e *env, d *draft, req *sharddpb.CancelOperationRequest) (operation, *refusal.Error) {
	id := base.OpID(req.GetId())
	op, refused := e.layout.findOperation(id)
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
	next, obstacle := abandon(e.layout, op, cancelled)
	if obstacle != "" {
		return operation{}, refusal.New(refusal.Conflict, "operation %d (%s) cannot be cancelled: %s", id, op.GetStatus().GetPlan(), obstacle)
	}
	if n := e.layout.nodes[op.node()]; n != nil && !n.GetRetired() {
		d.put(nodeRow(&pb.NodeRow{Node: n.GetNode()}))
	}
	d.update(next)
	return next, nil
}

// abandon returns op as it is once it has been given up or has begun to be, or else what prevents that.
func abandon(l *layout, op operation, reason string) (next operation, obstacle string) {
	switch rules := kinds[op.kind()]; {
	case rules.committed != nil && rules.committed(l, op):
		return op, rules.tooLate
	case rules.undoes:
		return op.undone(reason), ""
	default:
		return op.undone(reason).failed(reason), ""
	}
}
