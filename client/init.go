package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

// InitOption is a choice that is made when a cluster is founded, and for good.
type InitOption struct{ set func(*sharddpb.InitRequest) }

// Leases says whether the cluster allows lease reads. They trust the rate of the nodes' clocks, and
// failover waits for leases to run out. The default is not to.
func Leases(on bool) InitOption {
	return InitOption{func(request *sharddpb.InitRequest) { request.Leases = on }}
}

// Init founds the cluster, unless it exists. It then waits until it has that many nodes, which may
// be zero, and the controller has all its voters. It fails if the cluster exists with other options.
//
// If only the wait fails, Init returns the response too. The error is then ErrUnknownOutcome if
// this call may have founded the cluster, and otherwise ErrNotApplied.
func (a *Admin) Init(ctx context.Context, nodes int, options ...InitOption) (*sharddpb.InitResponse, error) {
	if nodes < 0 {
		return nil, route.Failed(false, refusal.New(refusal.Invalid, "the number of nodes is %d, and cannot be negative", nodes))
	}
	request := &sharddpb.InitRequest{}
	for _, option := range options {
		if option.set != nil {
			option.set(request)
		}
	}
	response, uncertain, err := ask(ctx, a, sharddpb.AdminClient.Init, request)
	if err != nil {
		return nil, route.Failed(uncertain, err)
	}
	if err := a.awaitNodes(ctx, nodes); err != nil {
		return response, route.Failed(uncertain || response.GetFounded(), fmt.Errorf("the cluster is initialised, but not ready: %w", err))
	}
	return response, nil
}

func (a *Admin) awaitNodes(ctx context.Context, nodes int) error {
	ctx, release := a.client.bound(ctx)
	defer release()
	var (
		wait    backoff
		lacking error
	)
	for {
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
		if !wait.sleep(ctx) {
			return because(ended(ctx), lacking)
		}
	}
}
