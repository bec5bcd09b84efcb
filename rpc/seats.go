package rpc

import (
	"context"
	"strings"

	"google.golang.org/grpc/health/grpc_health_v1"
	grpcpeer "google.golang.org/grpc/peer"

	"github.com/shardd/shardd/internal/openfiles"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

// seat counts a call against the connection that it came on, until leave is called. It refuses a
// client's call if clients hold all the connections that they may.
func (s *Server) seat(ctx context.Context, method string) (leave func(), err error) {
	conn := connOf(ctx)
	if conn == nil {
		return func() {}, nil // The call comes from inside the process.
	}
	role := roleOf(ctx, method)
	if role == openfiles.Peer {
		meterOf(ctx).exempt()
	}
	if err := conn.Begin(role); err != nil {
		return nil, refusal.New(refusal.Unavailable, "node %s turns the call away: %v; close some, or raise both", s.self.Node.GetName(), err)
	}
	return func() { conn.End(role) }, nil
}

// connOf returns the connection that a call came on, or nil.
func connOf(ctx context.Context) *openfiles.Conn {
	if from, ok := grpcpeer.FromContext(ctx); ok {
		return openfiles.ConnAt(from.Addr)
	}
	return openfiles.ConnFrom(ctx)
}

// roleOf takes a method that it does not know for a client's.
func roleOf(ctx context.Context, method string) openfiles.Role {
	switch {
	case peer.ClaimsNode(ctx):
		return openfiles.Peer
	case method == sharddpb.Data_Hello_FullMethodName,
		method == sharddpb.Data_Locate_FullMethodName,
		method == grpc_health_v1.Health_Check_FullMethodName,
		strings.HasPrefix(method[1:], sharddpb.Admin_ServiceDesc.ServiceName):
		return openfiles.Operator
	default:
		return openfiles.Client
	}
}
