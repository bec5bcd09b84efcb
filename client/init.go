package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/waiting"
	sharddpb "github.com/shardd/shardd/proto"
)

// InitOptions are the choices of [Admin.Init]. The zero value waits for no particular number of nodes.
type InitOptions struct {
	// Nodes is how many must have joined before Init returns.
	Nodes int
	// Leases allows lease reads, and is fixed at founding. They trust the rate of the nodes' clocks,
	// and failover waits for leases to run out.
	Leases bool
}

// Init founds the cluster, unless it exists. It then waits until the nodes have joined, and the
// controller has all its voters. It fails if the cluster exists and differs in Leases.
//
// If only the wait fails, Init returns the response too. The error is then ErrUnknownOutcome if
// this call may have founded the cluster, and otherwise ErrNotApplied.
func (a *Admin) Init(ctx context.Context, options InitOptions) (*sharddpb.InitResponse, error) {
	if options.Nodes < 0 {
		return nil, route.Failed(false, refusal.New(refusal.Invalid, "the number of nodes is %d, and cannot be negative", options.Nodes))
	}
	response, uncertain, err := ask(ctx, a, sharddpb.AdminClient.Init, &sharddpb.InitRequest{Leases: options.Leases})
	if err != nil {
		return nil, route.Failed(uncertain, err)
	}
	if err := a.awaitNodes(ctx, options.Nodes); err != nil {
		return response, route.Failed(uncertain || response.GetFounded(), fmt.Errorf("the cluster is initialised, but not ready: %w", err))
	}
	return response, nil
}

func (a *Admin) awaitNodes(ctx context.Context, nodes int) error {
	ctx, release := a.client.bound(ctx)
	defer release()
	var lacking error
	for range waiting.Attempts(ctx, backoff()) {
		// The node that was asked may not have joined the new cluster yet, so that is no failure.
		status, _, err := ask(ctx, a, sharddpb.AdminClient.Status, &sharddpb.StatusRequest{})
		switch {
		case err != nil && expired(ctx) && lacking != nil:
		case err != nil && codeOf(err) != refusal.Uninitialised:
			return err
		case err != nil:
			lacking = errors.New("the nodes at the endpoints have not joined it: check their --join lists")
		case int(status.GetNodes()) < nodes:
			lacking = fmt.Errorf("%d of %d nodes have joined: start the others, with the same --join list", status.GetNodes(), nodes)
		case !status.GetControllerSettled():
			lacking = errors.New("the controller does not have all its voters yet: see `shardctl status`")
		default:
			return nil
		}
	}
	return because(ended(ctx), lacking)
}
