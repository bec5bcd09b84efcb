package client

import (
	"context"

	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

// Rebuild discards the state of a shard's replicas that have diverged from the majority or, if from
// names a node, of all but the one there. They are then sent copies, whatever crashes meanwhile.
//
// It returns the index of the entry that orders this. A replica is done once Replicas shows that it
// has applied that entry, and has no Divergence.
func (a *Admin) Rebuild(ctx context.Context, shard uint64, from string) (uint64, error) {
	request := &sharddpb.RebuildRequest{Shard: shard, From: from}
	identify(&request.RequestId)
	response, uncertain, err := ask(ctx, a, sharddpb.AdminClient.Rebuild, request)
	if err != nil {
		return 0, route.Failed(uncertain, err)
	}
	return response.GetIndex(), nil
}
