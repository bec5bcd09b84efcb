package rpc

import (
	"context"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
	"github.com/shardd/shardd/shardctl"
)

// ListBars falls back on this node's own knowledge, because a fatal call may have taken the controller down too.
func (s adminService) ListBars(ctx context.Context, request *sharddpb.ListBarsRequest) (*sharddpb.ListBarsResponse, error) {
	list := func(c *shardctl.Controller) (*sharddpb.ListBarsResponse, *refusal.Error) { return c.ListBars(), nil }
	response, err := read(ctx, s.Server, request, list)
	if err == nil || peer.FromNode(ctx) {
		return response, err
	}
	return read(ctx, s.Server, &sharddpb.ListBarsRequest{Local: true}, list)
}

func (s adminService) LiftBar(ctx context.Context, request *sharddpb.LiftBarRequest) (*sharddpb.LiftBarResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).LiftBar, func(op *sharddpb.Operation) *sharddpb.LiftBarResponse {
		return &sharddpb.LiftBarResponse{Operation: op}
	})
}
