package peer

import (
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/tracecontext"
	"github.com/shardd/shardd/internal/wire"
)

// Effect says whether a request may change anything, and so what a lost reply means.
type Effect bool

// The two effects.
const (
	Reading  Effect = false
	Changing Effect = true
)

// Connected reports whether there is a connection on which a call could be forwarded to a node now.
func (p *Peers) Connected(to base.NodeID) bool { return p.peer(to).lanes[wire.Bulk].connected() }

// Forward makes one attempt at a call to another node. Every error is a refusal.
func Forward[Response any](ctx context.Context, peers *Peers, to base.NodeID, timeout time.Duration, does Effect,
	call func(context.Context, grpc.ClientConnInterface) (Response, error),
) (Response, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := peers.peer(to).lanes[wire.Bulk].connection(ctx)
	if err != nil {
		var none Response
		return none, unreachable(peers.Name(to), err)
	}
	response, err := call(tracecontext.Outgoing(peers.self.onBehalf(peers.calling(ctx, to))), conn)
	return response, Relay(peers.Name(to), err, does)
}

func unreachable(node string, err error) error {
	return refusal.New(refusal.Unavailable, "node %s cannot be reached: %s", node, status.Convert(err).Message())
}

// Relay turns the outcome of a call to another node into one for this node's own caller.
func Relay(node string, err error, does Effect) error {
	if err == nil {
		return nil
	}
	refused := refusal.From(err)
	switch {
	case refused == nil && does == Changing:
		return refusal.New(refusal.Uncertain, "the request was passed to node %s, and its reply was lost: %s", node, status.Convert(err).Message())
	case refused == nil, refused.GetCode() == refusal.Foreign, refused.GetCode() == refusal.Uninitialised, refused.GetCode() == refusal.Unauthenticated:
		// Passed on as they are, the last three would be taken to describe this node.
		return unreachable(node, err)
	}
	return refused
}
