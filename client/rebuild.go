package client

import (
	"context"

	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

// Rebuild discards the state of a shard's replicas that have diverged from the majority or, if From
// names a node, of all but the one there. They are then sent copies, whatever crashes meanwhile.
//
// The response has the index of the entry that orders this. A replica is done once [Admin.Replicas]
// shows that it has applied that entry, and has no Divergence.
func (a *Admin) Rebuild(ctx context.Context, request *sharddpb.RebuildRequest) (*sharddpb.RebuildResponse, error) {
	response, uncertain, err := ask(ctx, a, sharddpb.AdminClient.Rebuild, identified(request))
	if err != nil {
		return nil, route.Failed(uncertain, err)
	}
	return response, nil
}
