package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/tap"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// tap sees every call's headers, so a caller who is refused has cost no goroutine and no message.
func (s *Server) tap(ctx context.Context, call *tap.Info) (context.Context, error) {
	err := s.authorize(ctx, call.FullMethodName)
	s.requests.Refused(err)
	return ctx, err
}

func (s *Server) interceptUnary(ctx context.Context, request any, info *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (_ any, err error) {
	defer func(began time.Time) { s.requests.Served(info.FullMethod, began, err) }(time.Now())
	if err := s.admit(ctx); err != nil {
		return nil, err
	}
	leave, err := s.seat(ctx, info.FullMethod)
	if err != nil {
		return nil, err
	}
	defer leave()
	s.unanswered.Add(1)
	defer s.unanswered.Add(-1)
	if s.draining.Load() {
		return nil, s.shuttingDown()
	}
	return handle(ctx, request)
}

func (s *Server) interceptStream(service any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	if err := s.admit(stream.Context()); err != nil {
		return err
	}
	leave, err := s.seat(stream.Context(), info.FullMethod)
	if err != nil {
		s.requests.Refused(err)
		return err
	}
	defer leave()
	return handle(service, stream)
}

func (s *Server) admit(ctx context.Context) error {
	cluster := s.cluster()
	refused := s.self.checkTarget(ctx, cluster)
	if refused == nil {
		return s.self.checkStanding(ctx)
	}
	switch from, isPeer := sender(ctx); {
	case !isPeer:
	case refused.GetCode() == refusal.Uninitialised:
		s.joiner.Hurry()
	default:
		s.warnings.warn(base.NodeID(from.node.GetId()), "refused a node that meant to reach someone else",
			"peer", from.node.GetName(), "address", from.node.GetAddress(),
			"peer_cluster", incoming(ctx, wire.MetadataCluster), "cluster", cluster.String(), "reason", refused.GetMessage())
	}
	return refused
}
