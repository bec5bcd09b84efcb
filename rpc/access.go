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
	if err := id.Require(need, what); err != nil {
		return refusal.New(refusal.Denied, "%v", err)
	}
	return nil
}

// mayCommand returns nil if the origin of a call may run commands.
func (s *Server) mayCommand(ctx context.Context) *refusal.Error {
	if err := s.self.Origin(ctx).Require(certs.Write, "a command"); err != nil {
		return refusal.New(refusal.Denied, "%v", err)
	}
	return nil
}
