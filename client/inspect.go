package client

import (
	"context"

	sharddpb "github.com/shardd/shardd/proto"
)

// local reports whether reads are to be answered from one node's own knowledge.
func (a *Admin) local() bool { return a.client.only != nil }

// Status says whether the cluster is healthy and, if not, why.
func (a *Admin) Status(ctx context.Context) (*sharddpb.StatusResponse, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.Status, &sharddpb.StatusRequest{Local: a.local()})
	return response, err
}

// Nodes lists the cluster's nodes.
func (a *Admin) Nodes(ctx context.Context) ([]*sharddpb.NodeStatus, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ListNodes, &sharddpb.ListNodesRequest{Local: a.local()})
	return response.GetNodes(), err
}

// Spaces lists the cluster's spaces.
func (a *Admin) Spaces(ctx context.Context) ([]*sharddpb.SpaceStatus, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ListSpaces, &sharddpb.ListSpacesRequest{Local: a.local()})
	return response.GetSpaces(), err
}

// Shards lists the shards that request selects, or all of them if it is nil.
func (a *Admin) Shards(ctx context.Context, request *sharddpb.ListShardsRequest) ([]*sharddpb.ShardStatus, error) {
	request = copyOf(request)
	request.Local = request.Local || a.local()
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ListShards, request)
	return response.GetShards(), err
}

// Replicas returns the state of each of a shard's replicas.
func (a *Admin) Replicas(ctx context.Context, shard uint64) ([]*sharddpb.ReplicaStatus, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ListReplicas, &sharddpb.ListReplicasRequest{Local: a.local(), Shard: shard})
	return response.GetReplicas(), err
}

// Log returns a shard's latest entries.
func (a *Admin) Log(ctx context.Context, request *sharddpb.ReadLogRequest) (*sharddpb.ReadLogResponse, error) {
	request = copyOf(request)
	request.Local = request.Local || a.local()
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ReadLog, request)
	return response, err
}

// Operations lists the operations that are running and the latest that ended, oldest first.
func (a *Admin) Operations(ctx context.Context) ([]*sharddpb.Operation, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ListOperations, &sharddpb.ListOperationsRequest{Local: a.local()})
	return response.GetOperations(), err
}

// Machines lists the machines, each with its version in force and the version that each node has.
func (a *Admin) Machines(ctx context.Context) ([]*sharddpb.MachineStatus, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ListMachines, &sharddpb.ListMachinesRequest{Local: a.local()})
	return response.GetMachines(), err
}

// Balancer returns the balancer's settings, and what it is doing.
func (a *Admin) Balancer(ctx context.Context) (*sharddpb.GetBalancerResponse, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.GetBalancer, &sharddpb.GetBalancerRequest{Local: a.local()})
	return response, err
}
