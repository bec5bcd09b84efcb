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

func (s adminService) Cut(ctx context.Context, request *sharddpb.CutRequest) (*sharddpb.CutResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	return ask(ctx, backend.Loop, func(answer func(*sharddpb.CutResponse, *refusal.Error)) { backend.Host.Cut(request, answer) })
}

func (s adminService) KeepCut(ctx context.Context, request *sharddpb.KeepCutRequest) (*sharddpb.KeepCutResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	return look(ctx, backend.Loop, func() (*sharddpb.KeepCutResponse, *refusal.Error) {
		backend.Host.KeepCut(base.CutID(request.GetCut()), request.GetEnd())
		return new(sharddpb.KeepCutResponse), nil
	})
}

func (s adminService) Export(request *sharddpb.ExportRequest, stream grpc.ServerStreamingServer[sharddpb.ExportResponse]) error {
	backend, err := s.member()
	if err != nil {
		return err
	}
	ctx, from := stream.Context(), base.Position(request.GetFrom())
	if request.GetCut() != 0 {
		named := host.View{Cut: base.CutID(request.GetCut()), Group: base.GroupID(request.GetView().GetShard()), Index: base.Index(request.GetView().GetIndex())}
		view, err := whileBusy(ctx, backend.Loop, func() (*snapshot.Source, *refusal.Error) { return backend.Host.TakeView(named) })
		if err != nil {
			return err
		}
		// The view goes back, in case the stream has not arrived whole.
		defer backend.Loop.Post(func() { backend.Host.KeepView(named, view) })
		view.Rewind()
		return s.sendView(view, base.Position(view.State().GetShard().GetStart()), stream)
	}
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
	return s.sendView(view, from, stream)
}

func (s adminService) sendView(view *snapshot.Source, from base.Position, stream grpc.ServerStreamingServer[sharddpb.ExportResponse]) error {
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
	restore, err := look(ctx, backend.Loop, func() (shardctl.Restoring, *refusal.Error) {
		return backend.Host.Controller().RestoredShard(base.OpID(request.GetOperation()), request.GetPlace())
	})
	if err != nil {
		return nil, err
	}
	load, err := host.VetLoad(restore, request)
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
