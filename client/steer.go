package client

import (
	"context"

	sharddpb "github.com/shardd/shardd/proto"
)

// SetSpace changes the settings that request has. The balancer then works towards them.
func (a *Admin) SetSpace(ctx context.Context, request *sharddpb.SetSpaceRequest) (*sharddpb.Operation, error) {
	request = copyOf(request)
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.SetSpace, request, false)
}

// ChangeNode starts to drain, undrain, remove or replace a node.
func (a *Admin) ChangeNode(ctx context.Context, request *sharddpb.ChangeNodeRequest) (*sharddpb.Operation, error) {
	request = copyOf(request)
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.ChangeNode, request, request.DryRun)
}

// Unpin lets the balancer move a shard that was moved by hand.
func (a *Admin) Unpin(ctx context.Context, shard uint64) (*sharddpb.Operation, error) {
	request := &sharddpb.UnpinRequest{Shard: shard}
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.Unpin, request, false)
}

// Cancel asks for an operation to be given up, and returns it. Wait then shows it failed, or done
// if the request came too late.
func (a *Admin) Cancel(ctx context.Context, id uint64) (*sharddpb.Operation, error) {
	request := &sharddpb.CancelOperationRequest{Id: id}
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.CancelOperation, request, false)
}

// Balancer returns the balancer's settings, and what it is doing.
func (a *Admin) Balancer(ctx context.Context) (*sharddpb.GetBalancerResponse, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.GetBalancer, &sharddpb.GetBalancerRequest{Local: a.local()})
	return response, err
}

// SetBalancer changes the settings that request has.
func (a *Admin) SetBalancer(ctx context.Context, request *sharddpb.SetBalancerRequest) (*sharddpb.Operation, error) {
	request = copyOf(request)
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.SetBalancer, request, false)
}
