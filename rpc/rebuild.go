package rpc

import (
	"context"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

// Rebuild goes to the shard's own replicas, since the controller may be the shard in question.
func (s adminService) Rebuild(ctx context.Context, request *sharddpb.RebuildRequest) (*sharddpb.RebuildResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	shard := &shardCaller{Backend: backend, group: base.GroupID(request.GetShard())}
	if err := shard.lookUp(ctx); err != nil {
		return nil, err
	}
	keep, err := shard.voterNamed(request.GetFrom())
	if err != nil {
		return nil, err
	}
	if len(request.GetRequestId()) == 0 {
		return nil, refusal.New(refusal.Invalid, "a rebuild needs a request_id")
	}
	order := &pb.RebuildShardRequest{Shard: request.GetShard(), Keep: uint64(keep), Id: xxhash.Sum64(request.GetRequestId()) | 1}
	var done *pb.RebuildShardResponse
	taken := false
	err = shard.persist(ctx, func() (again bool, err error) {
		// The kept replica is asked first. If it is the odd one, it alone can say whether that will do.
		err = shard.onLeader(keep, func(node base.NodeID) (err error) {
			done, err = backend.rebuildOn(ctx, node, order)
			taken = taken || refusal.Is(err, refusal.Busy) || refusal.Is(err, refusal.Uncertain)
			return err
		})
		return err != nil && !refusal.Is(err, refusal.Conflict), err
	})
	switch {
	case err == nil:
		return &sharddpb.RebuildResponse{Index: done.GetIndex()}, nil
	case taken && !refusal.Is(err, refusal.Conflict):
		return nil, refusal.New(refusal.Uncertain, "%v", err)
	default:
		return nil, refusal.New(refusal.Conflict, "%v", err)
	}
}

// voterNamed returns zero for no name.
func (c *shardCaller) voterNamed(name string) (base.NodeID, error) {
	name = strings.TrimSpace(name)
	if name == "" {
		return 0, nil
	}
	var names []string
	for _, m := range c.shard.Config.Voters {
		names = append(names, c.Peers.Name(m.Node))
		if names[len(names)-1] == name {
			return m.Node, nil
		}
	}
	slices.Sort(names)
	return 0, refusal.New(refusal.Invalid, "shard %d has no voter on node %.64q: its voters are on %s", c.group, name, strings.Join(names, ", "))
}

func (s peerService) RebuildShard(ctx context.Context, request *pb.RebuildShardRequest) (*pb.RebuildShardResponse, error) {
	backend, err := s.admitPeer(ctx)
	if err != nil {
		return nil, err
	}
	return backend.rebuildOn(ctx, s.self.ID(), request)
}

func (b *Backend) rebuildOn(ctx context.Context, node base.NodeID, request *pb.RebuildShardRequest) (*pb.RebuildShardResponse, error) {
	if node == b.id() {
		return look(ctx, b.Loop, func() (*pb.RebuildShardResponse, *refusal.Error) {
			index, refused := b.Host.Rebuild(request)
			return &pb.RebuildShardResponse{Index: uint64(index)}, refused
		})
	}
	return peer.Forward(ctx, b.Peers, node, b.probeTimeout(), peer.Changing, func(ctx context.Context, conn grpc.ClientConnInterface) (*pb.RebuildShardResponse, error) {
		return pb.NewPeerClient(conn).RebuildShard(ctx, request)
	})
}
