package rpc

import (
	"context"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

// adminService is the gRPC service that inspects and changes the cluster.
type adminService struct {
	sharddpb.UnimplementedAdminServer
	*Server
}

func (s adminService) Init(ctx context.Context, request *sharddpb.InitRequest) (*sharddpb.InitResponse, error) {
	return s.joiner.Init(ctx, request, forwarded(ctx))
}

// Status falls back on this node's own knowledge, because it is needed most when things are broken.
func (s adminService) Status(ctx context.Context, request *sharddpb.StatusRequest) (*sharddpb.StatusResponse, error) {
	status := func(c *shardctl.Controller) (*sharddpb.StatusResponse, *refusal.Error) { return c.Status(), nil }
	response, err := read(ctx, s.Server, request, status)
	backend := s.backend.Load()
	if err == nil || backend == nil || forwarded(ctx) {
		return response, err
	}
	problem := err.Error()
	response, err = ask(ctx, backend.Loop, func(answer func(*sharddpb.StatusResponse, *refusal.Error)) {
		answer(status(backend.Host.Controller()))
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
	return change(ctx, s.Server, request, (*shardctl.Controller).DropSpace, func(op *sharddpb.Operation) *sharddpb.DropSpaceResponse {
		return &sharddpb.DropSpaceResponse{Operation: op}
	})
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

// readRequest is a request that can ask for the node's own knowledge.
type readRequest interface{ GetLocal() bool }

// read answers a question about the layout: here if it is local, else at the controller's leader.
func read[Request readRequest, Response any](ctx context.Context, s *Server, request Request,
	look func(*shardctl.Controller) (*Response, *refusal.Error),
) (*Response, error) {
	return atController(ctx, s, request, request.GetLocal(), reading, func(c *shardctl.Controller, answer func(*Response, *refusal.Error)) {
		answer(look(c))
	})
}

// change starts an operation at the controller's leader.
func change[Request, Response any](ctx context.Context, s *Server, request Request,
	start func(*shardctl.Controller, Request, shardctl.Reply), respond func(*sharddpb.Operation) *Response,
) (*Response, error) {
	return atController(ctx, s, request, false, changing, func(c *shardctl.Controller, answer func(*Response, *refusal.Error)) {
		start(c, request, func(op *sharddpb.Operation, refused *refusal.Error) { answer(respond(op), refused) })
	})
}

// atController runs serve on the loop if the request is local or this node's controller is
// serving. Otherwise it forwards the call that ctx belongs to.
func atController[Request, Response any](ctx context.Context, s *Server, request Request, local bool, does effect,
	serve func(*shardctl.Controller, func(*Response, *refusal.Error)),
) (*Response, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	response, err := ask(ctx, backend.Loop, func(answer func(*Response, *refusal.Error)) {
		if controller := backend.Host.Controller(); local || controller.Serving() {
			serve(controller, answer)
		} else {
			answer(nil, notServing(controller, s.self))
		}
	})
	refused := refusal.From(err)
	switch {
	case err == nil:
		return response, nil
	case refused == nil && does == changing:
		return nil, refusal.New(refusal.Uncertain, "the controller did not answer in time: %v", err)
	case refused == nil || refused.GetCode() != refusal.NotLeader || !backend.mayForward(ctx, base.NodeID(refused.GetLeader())):
		return nil, err
	}
	timeout := backend.probeTimeout()
	if does == changing {
		timeout = backend.forwardTimeout()
	}
	method, _ := grpc.Method(ctx)
	return forward(ctx, backend.Peers, base.NodeID(refused.GetLeader()), timeout, does, func(ctx context.Context, conn grpc.ClientConnInterface) (*Response, error) {
		response := new(Response)
		return response, conn.Invoke(ctx, method, request, response)
	})
}

func notServing(controller *shardctl.Controller, self Self) *refusal.Error {
	leader, _ := controller.Leader()
	if leader == 0 {
		return refusal.New(refusal.Unavailable, "node %s knows of no leader of the controller, which needs a majority of its voters: see `shardctl status`", self.Node.GetName())
	}
	refused := refusal.New(refusal.NotLeader, "the controller's leadership is changing hands: try again")
	refused.Leader = uint64(leader)
	return refused
}
