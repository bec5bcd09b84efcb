package peer

import (
	"cmp"
	"context"
	"strings"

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
	if units := incoming(ctx, metadataRole); units != "" && id.Role == certs.Node {
		id, _ = certs.ParseIdentity(incoming(ctx, metadataHolder), strings.Split(units, ",")) // Nor has one that is malformed.
	}
	return id
}

// onBehalf marks an outgoing call as made for the origin of the incoming one, if there is one.
func (s Self) onBehalf(ctx context.Context) context.Context {
	if s.Certs == nil {
		return ctx
	}
	id := s.Origin(ctx)
	// With no word at all, the call would pass for this node's own.
	units := cmp.Or(strings.Join(id.Units(), ","), id.Role.String())
	return metadata.AppendToOutgoingContext(ctx, metadataRole, units, metadataHolder, id.Name)
}
