package peer

import (
	"context"

	"google.golang.org/grpc/metadata"
	grpcpeer "google.golang.org/grpc/peer"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
)

// A node that passes a call on says whose it is. From any other caller these count for nothing.
const (
	metadataRole   = "shardd-role"
	metadataHolder = "shardd-holder-bin"
)

// Client returns whose certificate a call came with. Without TLS, anyone may do anything.
func (s Self) Client(ctx context.Context) (certs.Identity, *refusal.Error) {
	if s.Certs == nil {
		return certs.Identity{Role: certs.Node}, nil
	}
	caller := certs.CallerFrom(ctx)
	if from, ok := grpcpeer.FromContext(ctx); ok {
		if info, ok := from.AuthInfo.(callerInfo); ok {
			caller = info.Caller
		}
	}
	if caller.Refused != nil {
		return certs.Identity{}, refusal.New(refusal.Unauthenticated, "node %s refuses the connection: %v", s.Node.GetName(), caller.Refused)
	}
	return caller.Identity, nil
}

// Origin returns who first made a call, which is the client unless a node passed it on.
func (s Self) Origin(ctx context.Context) certs.Identity {
	id, _ := s.Client(ctx) // One that is refused has no role.
	if role := incoming(ctx, metadataRole); role != "" && id.Role == certs.Node {
		return certs.Identity{Name: incoming(ctx, metadataHolder), Role: certs.ParseRole(role)}
	}
	return id
}

// onBehalf marks an outgoing call as made for the origin of the incoming one, if there is one.
func (s Self) onBehalf(ctx context.Context) context.Context {
	if s.Certs == nil {
		return ctx
	}
	id := s.Origin(ctx)
	return metadata.AppendToOutgoingContext(ctx, metadataRole, id.Role.String(), metadataHolder, id.Name)
}
