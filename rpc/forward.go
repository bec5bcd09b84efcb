package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/rpc/peer"
)

// probeTimeout bounds a question that another node answers from what it knows.
func (b *Backend) probeTimeout() time.Duration { return max(b.ElectionTimeout, time.Second) }

// forwardTimeout bounds a request for which another node must commit or ask others. It is well
// inside a caller's usual deadline, which leaves time to try a new leader.
func (b *Backend) forwardTimeout() time.Duration { return 3 * b.probeTimeout() }

// passOn forwards the unary call that ctx belongs to, as it came.
func passOn[Response, Request any](ctx context.Context, peers *peer.Peers, to base.NodeID, timeout time.Duration, does peer.Effect, request Request) (*Response, error) {
	method, _ := grpc.Method(ctx)
	return peer.Forward(ctx, peers, to, timeout, does, func(ctx context.Context, conn grpc.ClientConnInterface) (*Response, error) {
		response := new(Response)
		return response, conn.Invoke(ctx, method, request, response)
	})
}

func (b *Backend) mayForward(ctx context.Context, to base.NodeID) bool {
	return to != 0 && to != b.id() && !peer.FromNode(ctx)
}

// id and name are this node's.
func (b *Backend) id() base.NodeID { return b.Peers.Self().ID() }
func (b *Backend) name() string    { return b.Peers.Self().Node.GetName() }
