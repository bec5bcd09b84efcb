package rpc

import (
	"context"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl"
)

func (s adminService) ListMachines(ctx context.Context, request *sharddpb.ListMachinesRequest) (*sharddpb.ListMachinesResponse, error) {
	return read(ctx, s.Server, request, func(c *shardctl.Controller) (*sharddpb.ListMachinesResponse, *refusal.Error) {
		return c.ListMachines(), nil
	})
}

func (s adminService) Upgrade(ctx context.Context, request *sharddpb.UpgradeRequest) (*sharddpb.UpgradeResponse, error) {
	return change(ctx, s.Server, request, (*shardctl.Controller).Upgrade, func(op *sharddpb.Operation) *sharddpb.UpgradeResponse {
		return &sharddpb.UpgradeResponse{Operation: op}
	})
}
