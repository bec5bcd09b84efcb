package client

import (
	"context"
	"fmt"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/waiting"
	sharddpb "github.com/shardd/shardd/proto"
)

// Wait follows an operation until it ends, and returns it as it last stood. It calls progress, if
// that is not nil, whenever the operation has changed. An operation that failed is an ErrNotApplied
// with its reason. If ctx ends first the operation goes on, and the error is ErrUnknownOutcome.
func (a *Admin) Wait(ctx context.Context, id uint64, progress func(*sharddpb.Operation)) (*sharddpb.Operation, error) {
	if id == 0 {
		return nil, refusal.New(refusal.NotFound, "there is no operation 0: a dry run starts none")
	}
	ctx, release := a.client.bound(ctx)
	defer release()
	var last *sharddpb.Operation
	for range waiting.Attempts(ctx, backoff()) {
		op, err := a.operation(ctx, id)
		if err != nil {
			if code := codeOf(err); last == nil && (code == refusal.NotFound || code == refusal.Uninitialised) {
				return nil, err
			}
			return last, route.Failed(true, fmt.Errorf("%s: %w", standing(id, last), err))
		}
		if progress != nil && !proto.Equal(op, last) {
			progress(op)
		}
		last = op
		switch {
		case op.GetState() == sharddpb.Operation_STATE_DONE:
			return op, nil
		case op.GetState() == sharddpb.Operation_STATE_FAILED:
			return op, route.Failed(false, fmt.Errorf("operation %d (%s) failed: %s", id, op.GetKind(), op.GetError()))
		}
	}
	return last, route.Failed(true, fmt.Errorf("%s: %w", standing(id, last), ended(ctx)))
}

// operation asks the controller even under Config.Node, since a node's own copy may not have it yet.
func (a *Admin) operation(ctx context.Context, id uint64) (*sharddpb.Operation, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ListOperations, &sharddpb.ListOperationsRequest{Id: id})
	if err != nil {
		return nil, err
	}
	if len(response.GetOperations()) == 0 {
		return nil, refusal.New(refusal.NotFound, "there is no operation %d: `shardctl ops` lists them", id)
	}
	return response.GetOperations()[0], nil
}

func standing(id uint64, op *sharddpb.Operation) string {
	if op.GetStep() == "" {
		return fmt.Sprintf("operation %d may still be running", id)
	}
	return fmt.Sprintf("operation %d may still be running (%s)", id, op.GetStep())
}
