package rpc

import (
	"context"
	"errors"
	"io"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/waiting"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
	"github.com/shardd/shardd/shardctl"
	"github.com/shardd/shardd/snapshot"
)

// The waits between looks at an entry that is on its way through a log.
const (
	minEntryWait = time.Millisecond
	maxEntryWait = 8 * time.Millisecond
)

func (s adminService) ListBlueprints(ctx context.Context, request *sharddpb.ListBlueprintsRequest) (*sharddpb.ListBlueprintsResponse, error) {
	return read(ctx, s.Server, request, func(c *shardctl.Controller) (*sharddpb.ListBlueprintsResponse, *refusal.Error) {
		return c.ListBlueprints(request)
	})
}

func (s adminService) Export(request *sharddpb.ExportRequest, stream grpc.ServerStreamingServer[sharddpb.ExportResponse]) error {
	backend, err := s.member()
	if err != nil {
		return err
	}
	ctx, from := stream.Context(), base.Position(request.GetFrom())
	export, err := look(ctx, backend.Loop, func() (host.Export, *refusal.Error) {
		return backend.Host.BeginExport(base.SpaceID(request.GetSpace()), from)
	})
	if err != nil {
		return err
	}
	view, err := whileBusy(ctx, backend.Loop, func() (*snapshot.Source, *refusal.Error) { return backend.Host.TakeExport(export) })
	if err != nil {
		return err
	}
	defer func() { _ = view.Close() }() // Nothing was written through it.
	batches := view.Batches(from)
	for extent := batches.Extent(); ; extent = nil {
		batch, err := batches.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return refusal.New(refusal.Unavailable, "node %s cannot read its replica: %s", s.self.Node.GetName(), text(err.Error()))
		}
		if err := stream.Send(&sharddpb.ExportResponse{Extent: extent, Batch: batch}); err != nil {
			return err
		}
	}
}

func (s adminService) Restore(ctx context.Context, request *sharddpb.RestoreRequest) (*sharddpb.RestoreResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).Restore, func(op *sharddpb.Operation) *sharddpb.RestoreResponse {
		return &sharddpb.RestoreResponse{Operation: op}
	})
}

func (s adminService) Load(ctx context.Context, request *sharddpb.LoadRequest) (*sharddpb.LoadResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	var began base.Time
	shard, err := look(ctx, backend.Loop, func() (base.Descriptor, *refusal.Error) {
		controller := backend.Host.Controller()
		shard, refused := controller.RestoredShard(base.OpID(request.GetOperation()), request.GetPlace())
		if refused == nil {
			began = controller.Created(shard.Space.ID)
		}
		return shard, refused
	})
	if err != nil {
		return nil, err
	}
	load, err := host.VetLoad(shard, began, request)
	if err != nil {
		return nil, err
	}
	return whileBusy(ctx, backend.Loop, func() (*sharddpb.LoadResponse, *refusal.Error) {
		return &sharddpb.LoadResponse{}, backend.Host.Fill(load)
	})
}

// whileBusy runs question on the loop until it is not Busy or ctx ends. A result is never dropped, since
// it may have to be closed.
func whileBusy[T any](ctx context.Context, loop peer.Loop, question func() (T, *refusal.Error)) (result T, err error) {
	for range waiting.Attempts(ctx, waiting.Backoff{Min: minEntryWait, Max: maxEntryWait}) {
		result, err = look(context.WithoutCancel(ctx), loop, question)
		if !refusal.Is(err, refusal.Busy) {
			break
		}
	}
	return result, err
}
