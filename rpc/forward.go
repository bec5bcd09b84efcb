package rpc

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// effect says whether a request may change anything, and so what a lost reply means.
type effect bool

const (
	reading  effect = false
	changing effect = true
)

// probeTimeout bounds a question that another node answers from what it knows.
func (b *Backend) probeTimeout() time.Duration { return max(b.ElectionTimeout, time.Second) }

// forwardTimeout bounds a request for which another node must commit or ask others. It is well
// inside a caller's usual deadline, which leaves time to try a new leader.
func (b *Backend) forwardTimeout() time.Duration { return 3 * b.probeTimeout() }

// forwarded reports whether a request has come from another node, and so must go no further.
func forwarded(ctx context.Context) bool {
	_, isPeer := sender(ctx)
	return isPeer
}

// forward makes one attempt at a call to another node. Every error is a refusal.
func forward[Response any](ctx context.Context, peers *Peers, to base.NodeID, timeout time.Duration, does effect,
	call func(context.Context, grpc.ClientConnInterface) (Response, error),
) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := peers.peer(to).lanes[wire.Bulk].connection(ctx)
	if err != nil {
		var none Response
		return none, unreachable(peers.name(to), err)
	}
	response, err := call(peers.self.onBehalf(peers.self.calling(ctx, peers.cluster, to)), conn)
	return response, relay(peers.name(to), err, does)
}

// passOn forwards the unary call that ctx belongs to, as it came.
func passOn[Response, Request any](ctx context.Context, peers *Peers, to base.NodeID, timeout time.Duration, does effect, request Request) (*Response, error) {
	method, _ := grpc.Method(ctx)
	return forward(ctx, peers, to, timeout, does, func(ctx context.Context, conn grpc.ClientConnInterface) (*Response, error) {
		response := new(Response)
		return response, conn.Invoke(ctx, method, request, response)
	})
}

func unreachable(node string, err error) error {
	return refusal.New(refusal.Unavailable, "node %s cannot be reached: %s", node, status.Convert(err).Message())
}

// relay turns the outcome of a call to another node into one for this node's own caller.
func relay(node string, err error, does effect) error {
	if err == nil {
		return nil
	}
	refused := refusal.From(err)
	switch {
	case refused == nil && does == changing:
		return refusal.New(refusal.Uncertain, "the request was passed to node %s, and its reply was lost: %s", node, status.Convert(err).Message())
	case refused == nil, refused.GetCode() == refusal.Foreign, refused.GetCode() == refusal.Uninitialised, refused.GetCode() == refusal.Unauthenticated:
		// Passed on as they are, the last three would be taken to describe this node.
		return unreachable(node, err)
	}
	return refused
}

func (b *Backend) mayForward(ctx context.Context, to base.NodeID) bool {
	return to != 0 && to != b.id() && !forwarded(ctx)
}

// id and name are this node's.
func (b *Backend) id() base.NodeID { return b.Peers.self.id() }
func (b *Backend) name() string    { return b.Peers.self.Node.GetName() }
