package rpc

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/snapshot"
)

// digestSilence is how long a replica may take over one page.
const digestSilence = 10 * time.Second

// digests is one replica's pages, on this node or another. Whoever opens it closes it.
type digests struct {
	next  func() (*pb.DigestPage, error)
	close func()
}

func (s peerService) PinShard(ctx context.Context, request *pb.PinShardRequest) (*pb.PinShardResponse, error) {
	backend, _, err := s.caller(ctx)
	if err != nil {
		return nil, err
	}
	return backend.pinOn(ctx, s.self.id(), base.GroupID(request.GetShard()))
}

func (b *Backend) pinOn(ctx context.Context, node base.NodeID, group base.GroupID) (*pb.PinShardResponse, error) {
	if node == b.id() {
		return look(ctx, b.Loop, func() (*pb.PinShardResponse, *refusal.Error) {
			index, config, refused := b.Host.Pin(group)
			return &pb.PinShardResponse{Index: uint64(index), Config: wire.ConfigProto(config)}, refused
		})
	}
	return forward(ctx, b.Peers, node, b.probeTimeout(), reading, func(ctx context.Context, conn grpc.ClientConnInterface) (*pb.PinShardResponse, error) {
		return pb.NewPeerClient(conn).PinShard(ctx, &pb.PinShardRequest{Shard: uint64(group)})
	})
}

func (s peerService) Digest(request *pb.DigestRequest, stream grpc.ServerStreamingServer[pb.DigestPage]) error {
	backend, _, err := s.caller(stream.Context())
	if err != nil {
		return err
	}
	pages, err := backend.ownDigests(stream.Context(), request)
	if err != nil {
		return err
	}
	defer pages.close()
	for {
		page, err := pages.next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := stream.Send(page); err != nil {
			return err
		}
	}
}

// digestsOn opens a replica's pages. The refusals of Host.TakePin come from here or from the first page.
func (b *Backend) digestsOn(ctx context.Context, node base.NodeID, request *pb.DigestRequest) (digests, error) {
	if node == b.id() {
		return b.ownDigests(ctx, request)
	}
	return b.Peers.digests(ctx, node, request)
}

func (b *Backend) ownDigests(ctx context.Context, request *pb.DigestRequest) (digests, error) {
	// A view that was handed to a caller who had left would never be closed.
	view, err := look(context.WithoutCancel(ctx), b.Loop, func() (*snapshot.Source, *refusal.Error) {
		return b.Host.TakePin(base.GroupID(request.GetShard()), base.Index(request.GetIndex()))
	})
	if err != nil {
		return digests{}, err
	}
	pages := view.Digests()
	next := func() (*pb.DigestPage, error) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		page, err := pages.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			err = refusal.New(refusal.Unavailable, "node %s cannot read its replica: %s", b.name(), text(err.Error()))
		}
		return page, err
	}
	return digests{next, func() { _ = view.Close() }}, nil // Nothing was written through it.
}

func (p *Peers) digests(ctx context.Context, node base.NodeID, request *pb.DigestRequest) (digests, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	// The timer runs only while this replica is being waited for, not while another is.
	silence := time.AfterFunc(digestSilence, func() { cancel(errors.New("it is silent")) })
	defer silence.Stop()
	explain := func(err error) error {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return relay(p.name(node), err, reading)
	}
	var stream grpc.ServerStreamingClient[pb.DigestPage]
	conn, err := p.peer(node).lanes[wire.Bulk].connection(ctx)
	if err == nil {
		stream, err = pb.NewPeerClient(conn).Digest(p.self.calling(ctx, p.cluster, node), request)
	}
	if err != nil {
		defer cancel(nil)
		return digests{}, explain(err)
	}
	next := func() (*pb.DigestPage, error) {
		silence.Reset(digestSilence)
		defer silence.Stop()
		page, err := stream.Recv()
		return page, explain(err)
	}
	return digests{next, func() { cancel(nil) }}, nil
}
