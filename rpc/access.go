package rpc

import (
	"context"
	"path"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/rpc/peer"
)

// authorize refuses a call that the table of rules does not allow. It is asked about all that comes
// over gRPC, and about all that comes through InProcess.
func (s *Server) authorize(ctx context.Context, method string) error {
	if s.self.Certs == nil {
		return nil
	}
	id, refused := s.self.Client(ctx)
	if refused != nil {
		return refused
	}
	need := leastRole(method)
	if need == 0 {
		return refusal.New(refusal.Denied, "node %s has no rule that allows %.128q: check the method's name, and the node's version", s.self.Node.GetName(), method)
	}
	what := path.Base(method)
	if peer.ClaimsNode(ctx) {
		need, what = certs.Node, "speaking as a node"
	}
	require := id.Require
	if limitOf(method) != nil {
		require = id.RequireSomewhere // The interceptors see to the rest.
	}
	if refused := denied(require(need, what)); refused != nil {
		return refused
	}
	return nil
}

// mayCommand returns nil if the origin of a call may run commands in a space.
func (s *Server) mayCommand(ctx context.Context, space string) *refusal.Error {
	return denied(s.self.Origin(ctx).RequireIn(space, certs.Write, "a command"))
}

// denied turns the verdict on a certificate into a refusal, or nil.
func denied(verdict error) *refusal.Error {
	if verdict == nil {
		return nil
	}
	return refusal.New(refusal.Denied, "%v", verdict)
}
