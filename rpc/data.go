package rpc

import (
	"context"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

// dataService is the gRPC service that runs machines' commands and queries.
type dataService struct {
	sharddpb.UnimplementedDataServer
	*Server
}

func (s dataService) Hello(context.Context, *sharddpb.HelloRequest) (*sharddpb.HelloResponse, error) {
	// Founding is read first, so a node that is founding right now shows as one or the other.
	hello := &sharddpb.HelloResponse{
		ProtocolVersion: wire.ProtocolVersion,
		Converts:        true,
		Founding:        s.joiner.Founding(),
		Node:            s.self.Node,
		Nodes:           []*sharddpb.Node{s.self.Node},
	}
	standing := s.self.Standing()
	hello.Generation, hello.Banned = uint64(standing.Generation), standing.Banned
	if !standing.Halted.IsZero() {
		hello.Cluster, hello.Halted = standing.Halted[:], true
	} else if backend := s.backend.Load(); backend != nil {
		cluster := backend.Peers.Cluster()
		hello.Cluster, hello.Nodes, hello.Founding = cluster[:], backend.Peers.Nodes(), false
	}
	return hello, nil
}

func (s dataService) Locate(ctx context.Context, request *sharddpb.LocateRequest) (*sharddpb.LocateResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	return backend.locate(ctx, request)
}

// locate answers from this node's own knowledge. Only about a space that it has never heard of
// does it ask the controller's leader, which alone can say that there is no such space.
func (b *Backend) locate(ctx context.Context, request *sharddpb.LocateRequest) (*sharddpb.LocateResponse, error) {
	var leader base.NodeID
	response, err := look(ctx, b.Loop, func() (*sharddpb.LocateResponse, *refusal.Error) {
		leader, _ = b.Host.Controller().Leader()
		return b.Host.Locate(request)
	})
	switch {
	case err == nil:
		return &sharddpb.LocateResponse{Routes: response.GetRoutes(), Nodes: b.Peers.Nodes()}, nil
	case !refusal.Is(err, refusal.Unavailable) || !b.mayForward(ctx, leader):
		return nil, err
	}
	return peer.Forward(ctx, b.Peers, leader, b.probeTimeout(), peer.Reading, func(ctx context.Context, conn grpc.ClientConnInterface) (*sharddpb.LocateResponse, error) {
		return sharddpb.NewDataClient(conn).Locate(ctx, request)
	})
}
