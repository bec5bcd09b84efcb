package rpc

import (
	"context"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/waiting"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
	"github.com/shardd/shardd/shardctl"
)

// adminService is the gRPC service that inspects and changes the cluster.
type adminService struct {
	sharddpb.UnimplementedAdminServer
	*Server
}

func (s adminService) Init(ctx context.Context, request *sharddpb.InitRequest) (*sharddpb.InitResponse, error) {
	return s.joiner.Init(ctx, request, peer.FromNode(ctx))
}

// Status falls back on this node's own knowledge, because it is needed most when things are broken.
func (s adminService) Status(ctx context.Context, request *sharddpb.StatusRequest) (*sharddpb.StatusResponse, error) {
	status := func(c *shardctl.Controller) (*sharddpb.StatusResponse, *refusal.Error) { return c.Status(), nil }
	response, err := read(ctx, s.Server, request, status)
	backend := s.backend.Load()
	if err == nil || backend == nil || peer.FromNode(ctx) {
		return response, err
	}
	problem := err.Error()
	response, err = look(ctx, backend.Loop, func() (*sharddpb.StatusResponse, *refusal.Error) {
		return status(backend.Host.Controller())
	})
	if err != nil {
		return nil, err
	}
	if response.GetControllerLeader() != "" {
		response.Problems = append(response.Problems, problem)
	}
	response.Healthy, response.Full, response.ControllerSettled = false, false, false
	return response, nil
}

func (s adminService) ListNodes(ctx context.Context, request *sharddpb.ListNodesRequest) (*sharddpb.ListNodesResponse, error) {
	return read(ctx, s.Server, request, func(c *shardctl.Controller) (*sharddpb.ListNodesResponse, *refusal.Error) {
		return c.ListNodes(), nil
	})
}

func (s adminService) ListSpaces(ctx context.Context, request *sharddpb.ListSpacesRequest) (*sharddpb.ListSpacesResponse, error) {
	return read(ctx, s.Server, request, func(c *shardctl.Controller) (*sharddpb.ListSpacesResponse, *refusal.Error) {
		return c.ListSpaces(), nil
	})
}

func (s adminService) ListShards(ctx context.Context, request *sharddpb.ListShardsRequest) (*sharddpb.ListShardsResponse, error) {
	return read(ctx, s.Server, request, func(c *shardctl.Controller) (*sharddpb.ListShardsResponse, *refusal.Error) {
		return c.ListShards(request)
	})
}

func (s adminService) ListOperations(ctx context.Context, request *sharddpb.ListOperationsRequest) (*sharddpb.ListOperationsResponse, error) {
	return read(ctx, s.Server, request, func(c *shardctl.Controller) (*sharddpb.ListOperationsResponse, *refusal.Error) {
		return c.ListOperations(request)
	})
}

func (s adminService) GetBalancer(ctx context.Context, request *sharddpb.GetBalancerRequest) (*sharddpb.GetBalancerResponse, error) {
	return read(ctx, s.Server, request, func(c *shardctl.Controller) (*sharddpb.GetBalancerResponse, *refusal.Error) {
		return c.GetBalancer(), nil
	})
}

func (s adminService) CreateSpace(ctx context.Context, request *sharddpb.CreateSpaceRequest) (*sharddpb.CreateSpaceResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).CreateSpace, func(op *sharddpb.Operation) *sharddpb.CreateSpaceResponse {
		return &sharddpb.CreateSpaceResponse{Operation: op}
	})
}

func (s adminService) DropSpace(ctx context.Context, request *sharddpb.DropSpaceRequest) (*sharddpb.DropSpaceResponse, error) {
	response, err := change(ctx, s.Server, request, (*shardctl.Controller).DropSpace, func(op *sharddpb.Operation) *sharddpb.DropSpaceResponse {
		return &sharddpb.DropSpaceResponse{Operation: op}
	})
	if backend := s.backend.Load(); err == nil && backend != nil {
		response.Operation = backend.linger(ctx, response.GetOperation())
	}
	return response, err
}

// linger gives an operation one election timeout to end, and returns it as it then is. A drop seldom needs more than a
// moment, and programs count on a space being gone when DropSpace returns.
func (b *Backend) linger(ctx context.Context, op *sharddpb.Operation) *sharddpb.Operation {
	ctx, cancel := context.WithTimeout(ctx, min(b.ElectionTimeout, callTimeout(ctx)))
	defer cancel()
	for range waiting.Attempts(ctx, waiting.Backoff{Min: minEntryWait, Max: maxEntryWait}) {
		list, err := look(ctx, b.Loop, func() (*sharddpb.ListOperationsResponse, *refusal.Error) {
			if controller := b.Host.Controller(); controller.Serving() {
				return controller.ListOperations(&sharddpb.ListOperationsRequest{Id: op.GetId()})
			}
			return nil, nil
		})
		if err != nil || len(list.GetOperations()) != 1 {
			break
		}
		op = list.GetOperations()[0]
		if op.GetState() != sharddpb.Operation_STATE_RUNNING {
			break
		}
	}
	return op
}

func (s adminService) Split(ctx context.Context, request *sharddpb.SplitRequest) (*sharddpb.SplitResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).Split, func(op *sharddpb.Operation) *sharddpb.SplitResponse {
		return &sharddpb.SplitResponse{Operation: op}
	})
}

func (s adminService) Move(ctx context.Context, request *sharddpb.MoveRequest) (*sharddpb.MoveResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).Move, func(op *sharddpb.Operation) *sharddpb.MoveResponse {
		return &sharddpb.MoveResponse{Operation: op}
	})
}

func (s adminService) Transfer(ctx context.Context, request *sharddpb.TransferRequest) (*sharddpb.TransferResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).Transfer, func(op *sharddpb.Operation) *sharddpb.TransferResponse {
		return &sharddpb.TransferResponse{Operation: op}
	})
}

func (s adminService) SetSpace(ctx context.Context, request *sharddpb.SetSpaceRequest) (*sharddpb.SetSpaceResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).SetSpace, func(op *sharddpb.Operation) *sharddpb.SetSpaceResponse {
		return &sharddpb.SetSpaceResponse{Operation: op}
	})
}

func (s adminService) Merge(ctx context.Context, request *sharddpb.MergeRequest) (*sharddpb.MergeResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).Merge, func(op *sharddpb.Operation) *sharddpb.MergeResponse {
		return &sharddpb.MergeResponse{Operation: op}
	})
}

func (s adminService) ChangeNode(ctx context.Context, request *sharddpb.ChangeNodeRequest) (*sharddpb.ChangeNodeResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).ChangeNode, func(op *sharddpb.Operation) *sharddpb.ChangeNodeResponse {
		return &sharddpb.ChangeNodeResponse{Operation: op}
	})
}

func (s adminService) CancelOperation(ctx context.Context, request *sharddpb.CancelOperationRequest) (*sharddpb.CancelOperationResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).CancelOperation, func(op *sharddpb.Operation) *sharddpb.CancelOperationResponse {
		return &sharddpb.CancelOperationResponse{Operation: op}
	})
}

func (s adminService) Unpin(ctx context.Context, request *sharddpb.UnpinRequest) (*sharddpb.UnpinResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).Unpin, func(op *sharddpb.Operation) *sharddpb.UnpinResponse {
		return &sharddpb.UnpinResponse{Operation: op}
	})
}

func (s adminService) SetBalancer(ctx context.Context, request *sharddpb.SetBalancerRequest) (*sharddpb.SetBalancerResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).SetBalancer, func(op *sharddpb.Operation) *sharddpb.SetBalancerResponse {
		return &sharddpb.SetBalancerResponse{Operation: op}
	})
}

func (s adminService) ListMachines(ctx context.Context, request *sharddpb.ListMachinesRequest) (*sharddpb.ListMachinesResponse, error) {
	return read(ctx, s.Server, request, func(c *shardctl.Controller) (*sharddpb.ListMachinesResponse, *refusal.Error) {
		return c.ListMachines(), nil
	})
}

func (s adminService) Upgrade(ctx context.Context, request *sharddpb.UpgradeRequest) (*sharddpb.UpgradeResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).Upgrade, func(op *sharddpb.Operation) *sharddpb.UpgradeResponse {
		return &sharddpb.UpgradeResponse{Operation: op}
	})
}
