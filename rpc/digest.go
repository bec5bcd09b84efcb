package rpc

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/verify"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/rpc/peer"
	"github.com/shardd/shardd/snapshot"
)

func (s peerService) PinShard(ctx context.Context, request *pb.PinShardRequest) (*pb.PinShardResponse, error) {
	backend, err := s.admitPeer(ctx)
	if err != nil {
		return nil, err
	}
	return backend.pinOn(ctx, s.self.ID(), base.GroupID(request.GetShard()))
}

func (b *Backend) pinOn(ctx context.Context, node base.NodeID, group base.GroupID) (*pb.PinShardResponse, error) {
	if node == b.id() {
		return look(ctx, b.Loop, func() (*pb.PinShardResponse, *refusal.Error) {
			index, config, refused := b.Host.Pin(group)
			return &pb.PinShardResponse{Index: uint64(index), Config: wire.ConfigProto(config)}, refused
		})
	}
	return peer.Forward(ctx, b.Peers, node, b.probeTimeout(), peer.Reading, func(ctx context.Context, conn grpc.ClientConnInterface) (*pb.PinShardResponse, error) {
		return pb.NewPeerClient(conn).PinShard(ctx, &pb.PinShardRequest{Shard: uint64(group)})
	})
}

func (s peerService) Digest(request *pb.DigestRequest, stream grpc.ServerStreamingServer[pb.DigestPage]) error {
	backend, err := s.admitPeer(stream.Context())
	if err != nil {
		return err
	}
	pages, err := backend.ownDigests(stream.Context(), request)
	if err != nil {
		return err
	}
	defer pages.Close()
	for {
		page, err := pages.Next()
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
func (b *Backend) digestsOn(ctx context.Context, node base.NodeID, request *pb.DigestRequest) (verify.Pages, error) {
	if node == b.id() {
		return b.ownDigests(ctx, request)
	}
	return b.Peers.Digests(ctx, node, request)
}

func (b *Backend) ownDigests(ctx context.Context, request *pb.DigestRequest) (verify.Pages, error) {
	// A view that was handed to a caller who had left would never be closed.
	view, err := look(context.WithoutCancel(ctx), b.Loop, func() (*snapshot.Source, *refusal.Error) {
		return b.Host.TakePin(base.GroupID(request.GetShard()), base.Index(request.GetIndex()))
	})
	if err != nil {
		return verify.Pages{}, err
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
	return verify.Pages{Next: next, Close: func() { _ = view.Close() }}, nil // Nothing was written through it.
}
