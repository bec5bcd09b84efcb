package rpc

import (
	"context"
	"net"
	"path"

	"google.golang.org/grpc/credentials"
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

// client returns whose certificate a call came with. Without TLS, anyone may do anything.
func (s Self) client(ctx context.Context) (certs.Identity, *refusal.Error) {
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

// origin returns who first made a call, which is the client unless a node passed it on.
func (s Self) origin(ctx context.Context) certs.Identity {
	id, _ := s.client(ctx) // One that is refused has no role.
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
	id := s.origin(ctx)
	return metadata.AppendToOutgoingContext(ctx, metadataRole, id.Role.String(), metadataHolder, id.Name)
}

// authorize refuses a call that the table of rules does not allow. It is asked about all that comes
// over gRPC, and about all that comes through InProcess.
func (s *Server) authorize(ctx context.Context, method string) error {
	if s.self.Certs == nil {
		return nil
	}
	id, refused := s.self.client(ctx)
	if refused != nil {
		return refused
	}
	need := leastRole(method)
	if need == 0 {
		return refusal.New(refusal.Denied, "node %s has no rule that allows %.128q: check the method's name, and the node's version", s.self.Node.GetName(), method)
	}
	what := path.Base(method)
	if incoming(ctx, metadataSender) != "" {
		need, what = certs.Node, "speaking as a node"
	}
	if err := id.Require(need, what); err != nil {
		return refusal.New(refusal.Denied, "%v", err)
	}
	return nil
}

// mayCommand returns nil if the origin of a call may run commands.
func (s Self) mayCommand(ctx context.Context) *refusal.Error {
	if err := s.origin(ctx).Require(certs.Write, "a command"); err != nil {
		return refusal.New(refusal.Denied, "%v", err)
	}
	return nil
}

// serverCredentials hands gRPC's handshakes to the node's certificates.
type serverCredentials struct {
	// TransportCredentials supplies the methods that a server has no use for.
	credentials.TransportCredentials
	server *Server
}

func (c serverCredentials) ServerHandshake(socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, caller, err := c.server.self.Certs.Accept(socket)
	if caller.Refused != nil {
		c.server.warnings.warn(0, "refused a connection", "address", socket.RemoteAddr().String(), "reason", caller.Refused.Error())
	}
	return conn, callerInfo{caller}, err
}

func (c serverCredentials) Clone() credentials.TransportCredentials { return c }

// callerInfo is how gRPC carries the verdict on a connection to each call on it.
type callerInfo struct{ certs.Caller }

func (callerInfo) AuthType() string { return "tls" }
