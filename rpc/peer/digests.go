package peer

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/verify"
	"github.com/shardd/shardd/internal/wire"
)

// digestSilence is how long a replica may take over one page.
const digestSilence = 10 * time.Second

// Digests opens the pages of another node's replica, and gives up on one that is silent.
func (p *Peers) Digests(ctx context.Context, node base.NodeID, request *pb.DigestRequest) (verify.Pages, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	// The timer runs only while this replica is being waited for, not while another is.
	silence := time.AfterFunc(digestSilence, func() { cancel(errors.New("it is silent")) })
	defer silence.Stop()
	explain := func(err error) error {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return Relay(p.Name(node), err, Reading)
	}
	var stream grpc.ServerStreamingClient[pb.DigestPage]
	conn, err := p.peer(node).lanes[wire.Bulk].connection(ctx)
	if err == nil {
		stream, err = pb.NewPeerClient(conn).Digest(p.calling(ctx, node), request)
	}
	if err != nil {
		defer cancel(nil)
		return verify.Pages{}, explain(err)
	}
	next := func() (*pb.DigestPage, error) {
		silence.Reset(digestSilence)
		defer silence.Stop()
		page, err := stream.Recv()
		return page, explain(err)
	}
	return verify.Pages{Next: next, Close: func() { cancel(nil) }}, nil
}
