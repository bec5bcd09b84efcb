package rpc

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

const (
	defaultLogEntries = 20
	// maxLogEntries bounds a job that reads them one at a time, and keeps a response well inside the
	// limit on a message.
	maxLogEntries = 1000

	roleLeader      = "leader"
	roleUnreachable = "unreachable"
)

func (s adminService) ListReplicas(ctx context.Context, request *sharddpb.ListReplicasRequest) (*sharddpb.ListReplicasResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	group := base.GroupID(request.GetShard())
	if request.GetLocal() {
		return backend.ownReplica(ctx, group)
	}
	return withMembers(ctx, backend, group, request, func(members []base.Member) (*sharddpb.ListReplicasResponse, error) {
		replicas := backend.askReplicas(ctx, group, members)
		slices.SortFunc(replicas, func(a, b *sharddpb.ReplicaStatus) int { return cmp.Compare(a.GetNode(), b.GetNode()) })
		return &sharddpb.ListReplicasResponse{Replicas: replicas}, nil
	})
}

func (s adminService) ReadLog(ctx context.Context, request *sharddpb.ReadLogRequest) (*sharddpb.ReadLogResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	group, limit := base.GroupID(request.GetShard()), cmp.Or(request.GetLimit(), defaultLogEntries)
	if limit > maxLogEntries {
		return nil, refusal.New(refusal.Invalid, "%d log entries were asked for, and the limit is %d: ask for fewer", limit, maxLogEntries)
	}
	if request.GetLocal() {
		return backend.readLog(ctx, s.self.ID(), group, limit)
	}
	return withMembers(ctx, backend, group, request, func(members []base.Member) (*sharddpb.ReadLogResponse, error) {
		best := -1
		replicas := backend.askReplicas(ctx, group, members)
		for i, replica := range replicas {
			if replica.GetRole() != roleUnreachable && (best < 0 || betterLog(replica, replicas[best])) {
				best = i
			}
		}
		if best < 0 {
			return nil, refusal.New(refusal.Unavailable, "no replica of shard %d can be reached: see `shardctl replicas %[1]d`", group)
		}
		return backend.readLog(ctx, members[best].Node, group, limit)
	})
}

// betterLog prefers the latest leader, and failing that the replica that knows of the most commits.
func betterLog(a, b *sharddpb.ReplicaStatus) bool {
	leads := func(r *sharddpb.ReplicaStatus) uint64 {
		if r.GetRole() == roleLeader {
			return r.GetTerm()
		}
		return 0
	}
	return cmp.Or(cmp.Compare(leads(a), leads(b)), cmp.Compare(a.GetCommit(), b.GetCommit())) > 0
}

// askReplicas returns a status for each member, in order.
func (b *Backend) askReplicas(ctx context.Context, group base.GroupID, members []base.Member) []*sharddpb.ReplicaStatus {
	replicas := make([]*sharddpb.ReplicaStatus, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() {
			response, err := b.replicaOn(ctx, member.Node, group)
			if found := response.GetReplicas(); len(found) > 0 {
				replicas[i] = found[0]
				return
			}
			replicas[i] = &sharddpb.ReplicaStatus{Node: b.Peers.Name(member.Node), Replica: uint64(member.Replica), Role: roleUnreachable}
			if err != nil {
				replicas[i].Problem = err.Error()
			}
		})
	}
	asking.Wait()
	return replicas
}

func (b *Backend) replicaOn(ctx context.Context, node base.NodeID, group base.GroupID) (*sharddpb.ListReplicasResponse, error) {
	if node == b.id() {
		return b.ownReplica(ctx, group)
	}
	return peer.Forward(ctx, b.Peers, node, b.probeTimeout(), peer.Reading, func(ctx context.Context, conn grpc.ClientConnInterface) (*sharddpb.ListReplicasResponse, error) {
		return sharddpb.NewAdminClient(conn).ListReplicas(ctx, &sharddpb.ListReplicasRequest{Local: true, Shard: uint64(group)})
	})
}

func (b *Backend) ownReplica(ctx context.Context, group base.GroupID) (*sharddpb.ListReplicasResponse, error) {
	return look(ctx, b.Loop, func() (*sharddpb.ListReplicasResponse, *refusal.Error) {
		if replica, ok := b.Host.Replica(group); ok {
			return &sharddpb.ListReplicasResponse{Replicas: []*sharddpb.ReplicaStatus{replica}}, nil
		}
		return nil, refusal.New(refusal.NotFound, "node %s has no replica of shard %d", b.name(), group)
	})
}

func (b *Backend) readLog(ctx context.Context, node base.NodeID, group base.GroupID, limit uint32) (*sharddpb.ReadLogResponse, error) {
	if node == b.id() {
		return ask(ctx, b.Loop, func(answer func(*sharddpb.ReadLogResponse, *refusal.Error)) {
			b.Host.ReadLog(group, int(limit), answer)
		})
	}
	return peer.Forward(ctx, b.Peers, node, b.probeTimeout(), peer.Reading, func(ctx context.Context, conn grpc.ClientConnInterface) (*sharddpb.ReadLogResponse, error) {
		return sharddpb.NewAdminClient(conn).ReadLog(ctx, &sharddpb.ReadLogRequest{Local: true, Shard: uint64(group), Limit: limit})
	})
}
