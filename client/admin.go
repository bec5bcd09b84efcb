package client

import (
	"context"
	"crypto/rand"
	"math"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

// Admin inspects and changes a cluster. Its methods retry, on any node, until their context ends.
//
// The methods that change something start an operation and return it; Wait follows it to its
// end. Each starts at most one operation, however often it has to retry, and fails with
// either ErrNotApplied or ErrUnknownOutcome. Requests are not changed, and need no RequestId.
type Admin struct{ client *Client }

// adminMethod is a method of sharddpb.AdminClient.
type adminMethod[Request, Response any] func(sharddpb.AdminClient, context.Context, Request, ...grpc.CallOption) (Response, error)

// ask makes a request that is safe to repeat. uncertain is as for Client.run.
func ask[Request proto.Message, Response any](ctx context.Context, a *Admin, method adminMethod[Request, Response], request Request) (response Response, uncertain bool, err error) {
	// Past this a node would drop the request unread, which looks like a failure worth retrying.
	if size := proto.Size(request); size > base.MaxMessageBytes {
		return response, false, refusal.New(refusal.Invalid, "the request is %d bytes, over the limit of %d", size, base.MaxMessageBytes)
	}
	_, founding := any(request).(*sharddpb.InitRequest)
	uncertain, err = a.client.run(ctx, errand{founding: founding, attempt: func(ctx context.Context, p peer) (err error) {
		response, err = method(sharddpb.NewAdminClient(p.conn), ctx, request)
		return err
	}})
	return response, uncertain, err
}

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

// Log returns up to limit of a shard's latest entries. A limit of zero leaves the number to the node.
func (a *Admin) Log(ctx context.Context, shard uint64, limit int) (*sharddpb.ReadLogResponse, error) {
	if limit < 0 {
		return nil, refusal.New(refusal.Invalid, "the limit is %d, and cannot be negative", limit)
	}
	request := &sharddpb.ReadLogRequest{Local: a.local(), Shard: shard, Limit: uint32(min(limit, math.MaxInt32))}
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ReadLog, request)
	return response, err
}

// Operations lists the operations that are running and the latest that ended, oldest first.
func (a *Admin) Operations(ctx context.Context) ([]*sharddpb.Operation, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ListOperations, &sharddpb.ListOperationsRequest{Local: a.local()})
	return response.GetOperations(), err
}

// CreateSpace starts to make a space.
func (a *Admin) CreateSpace(ctx context.Context, request *sharddpb.CreateSpaceRequest) (*sharddpb.Operation, error) {
	request = copyOf(request)
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.CreateSpace, request, false)
}

// DropSpace starts to delete a space and all its data.
func (a *Admin) DropSpace(ctx context.Context, name string) (*sharddpb.Operation, error) {
	request := &sharddpb.DropSpaceRequest{Name: name}
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.DropSpace, request, false)
}

// Split starts to cut a shard in two.
func (a *Admin) Split(ctx context.Context, request *sharddpb.SplitRequest) (*sharddpb.Operation, error) {
	request = copyOf(request)
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.Split, request, request.DryRun)
}

// Merge starts to make a shard absorb its right neighbour.
func (a *Admin) Merge(ctx context.Context, request *sharddpb.MergeRequest) (*sharddpb.Operation, error) {
	request = copyOf(request)
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.Merge, request, request.DryRun)
}

// Move starts to change which nodes hold a shard.
func (a *Admin) Move(ctx context.Context, request *sharddpb.MoveRequest) (*sharddpb.Operation, error) {
	request = copyOf(request)
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.Move, request, request.DryRun)
}

// Transfer starts to hand a shard's leadership to another of its replicas.
func (a *Admin) Transfer(ctx context.Context, request *sharddpb.TransferRequest) (*sharddpb.Operation, error) {
	request = copyOf(request)
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.Transfer, request, request.DryRun)
}

type started interface{ GetOperation() *sharddpb.Operation }

func start[Request proto.Message, Response started](ctx context.Context, a *Admin, method adminMethod[Request, Response], request Request, dryRun bool) (*sharddpb.Operation, error) {
	response, uncertain, err := ask(ctx, a, method, request)
	if err != nil {
		return nil, route.Failed(uncertain && !dryRun, err)
	}
	return response.GetOperation(), nil
}

// copyOf returns a request that may be changed, which is empty if request is nil.
func copyOf[T any, Request interface {
	*T
	proto.Message
}](request Request) Request {
	if request == nil {
		return new(T)
	}
	return proto.CloneOf(request)
}

// identify gives a request the ID by which the controller knows its repeats, unless it has one.
func identify(id *[]byte) {
	const requestIDBytes = 16
	if len(*id) == 0 {
		*id = make([]byte, requestIDBytes)
		rand.Read(*id)
	}
}
