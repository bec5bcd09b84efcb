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
)

const (
	defaultLogEntries = 20
	// maxLogEntries keeps a response well inside the limit on a message.
	maxLogEntries = 10_000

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
		return nil, refusal.New(refusal.Invalid, "%d log entries were asked for, and the limit is %d", limit, maxLogEntries)
	}
	if request.GetLocal() {
		return backend.readLog(ctx, s.self.id(), group, limit)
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

// withMembers runs serve with a shard's replicas. It passes the call that ctx belongs to to the
// controller's leader, whose list is current, and makes do with this node's copy if that fails.
func withMembers[Request, Response any](ctx context.Context, b *Backend, group base.GroupID, request Request,
	serve func([]base.Member) (*Response, error),
) (*Response, error) {
	type view struct {
		members []base.Member
		leader  base.NodeID
		serving bool
	}
	known, err := ask(ctx, b.Loop, func(answer func(view, *refusal.Error)) {
		controller := b.Host.Controller()
		v := view{serving: controller.Serving()}
		v.leader, _ = controller.Leader()
		if shard, gone, ok := controller.Shard(group); ok && !gone {
			v.members = shard.Config.Members()
		}
		answer(v, nil)
	})
	if err != nil {
		return nil, err
	}
	if b.mayForward(ctx, known.leader) {
		method, _ := grpc.Method(ctx)
		response, err := forward(ctx, b.Peers, known.leader, b.forwardTimeout(), reading, func(ctx context.Context, conn grpc.ClientConnInterface) (*Response, error) {
			response := new(Response)
			return response, conn.Invoke(ctx, method, request, response)
		})
		if !refusal.Is(err, refusal.Unavailable) {
			return response, err
		}
	}
	switch {
	case len(known.members) > 0:
		return serve(known.members)
	case known.serving:
		return nil, refusal.New(refusal.NotFound, "there is no shard %d: `shardctl shards` lists them", group)
	default:
		return nil, refusal.New(refusal.Unavailable, "node %s does not know shard %d, and cannot ask the controller: see `shardctl status`", b.Peers.self.Node.GetName(), group)
	}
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
			replicas[i] = &sharddpb.ReplicaStatus{Node: b.Peers.name(member.Node), Replica: uint64(member.Replica), Role: roleUnreachable}
			if err != nil {
				replicas[i].Problem = err.Error()
			}
		})
	}
	asking.Wait()
	return replicas
}

func (b *Backend) replicaOn(ctx context.Context, node base.NodeID, group base.GroupID) (*sharddpb.ListReplicasResponse, error) {
	if node == b.Peers.self.id() {
		return b.ownReplica(ctx, group)
	}
	return forward(ctx, b.Peers, node, b.probeTimeout(), reading, func(ctx context.Context, conn grpc.ClientConnInterface) (*sharddpb.ListReplicasResponse, error) {
		return sharddpb.NewAdminClient(conn).ListReplicas(ctx, &sharddpb.ListReplicasRequest{Local: true, Shard: uint64(group)})
	})
}

func (b *Backend) ownReplica(ctx context.Context, group base.GroupID) (*sharddpb.ListReplicasResponse, error) {
	return ask(ctx, b.Loop, func(answer func(*sharddpb.ListReplicasResponse, *refusal.Error)) {
		if replica, ok := b.Host.Replica(group); ok {
			answer(&sharddpb.ListReplicasResponse{Replicas: []*sharddpb.ReplicaStatus{replica}}, nil)
		} else {
			answer(nil, refusal.New(refusal.NotFound, "node %s has no replica of shard %d", b.Peers.self.Node.GetName(), group))
		}
	})
}

func (b *Backend) readLog(ctx context.Context, node base.NodeID, group base.GroupID, limit uint32) (*sharddpb.ReadLogResponse, error) {
	if node == b.Peers.self.id() {
		return ask(ctx, b.Loop, func(answer func(*sharddpb.ReadLogResponse, *refusal.Error)) {
			b.Host.ReadLog(group, int(limit), answer)
		})
	}
	return forward(ctx, b.Peers, node, b.probeTimeout(), reading, func(ctx context.Context, conn grpc.ClientConnInterface) (*sharddpb.ReadLogResponse, error) {
		return sharddpb.NewAdminClient(conn).ReadLog(ctx, &sharddpb.ReadLogRequest{Local: true, Shard: uint64(group), Limit: limit})
	})
}
