package chaos

import (
	"context"
	"errors"
	"fmt"

	"github.com/shardd/shardd/client"
	sharddpb "github.com/shardd/shardd/proto"
)

// A change starts an operation, most often on the given shard, which holds the given key.
type change struct {
	name  string
	start func(o *operator, ctx context.Context, shard *sharddpb.ShardStatus, key []byte) (*sharddpb.Operation, error)
}

func changes() []change {
	return []change{
		{"split", (*operator).split},
		{"merge", (*operator).merge},
		{"move", (*operator).move},
		{"unpin", (*operator).unpin},
		{"transfer", (*operator).transfer},
		{"drain", (*operator).drain},
		{"cancel", (*operator).cancel},
		thresholdChange(),
	}
}

func thresholdChange() change { return change{"set thresholds", (*operator).setThresholds} }

const (
	// A space is told to have from minShards to maxShards, as far as minSplitBytes allows.
	minShards, maxShards = 1, 12
	minSplitBytes        = 512
	// maxCancelDelay is about as long as a healthy operation takes, so a cancellation meets any step.
	maxCancelDelay = electionTimeout / 10
)

// errCancelled is how a cancellation succeeds, since the operation that it aims at then fails.
var errCancelled = errors.New("the operation was cancelled")

func (o *operator) split(ctx context.Context, shard *sharddpb.ShardStatus, key []byte) (*sharddpb.Operation, error) {
	if o.random.IntN(2) == 0 {
		key = nil // in the middle of the data
	}
	return o.admin.Split(ctx, &sharddpb.SplitRequest{Shard: shard.GetId(), At: key})
}

func (o *operator) merge(ctx context.Context, shard *sharddpb.ShardStatus, _ []byte) (*sharddpb.Operation, error) {
	return o.admin.Merge(ctx, &sharddpb.MergeRequest{Shard: shard.GetId()})
}

// move picks any nodes, so it replaces up to two voters at once.
func (o *operator) move(ctx context.Context, shard *sharddpb.ShardStatus, _ []byte) (*sharddpb.Operation, error) {
	to := shuffled(o.random, names(o.cluster.Nodes))[:replicas]
	return o.admin.Move(ctx, &sharddpb.MoveRequest{Shard: shard.GetId(), Replicas: to})
}

// unpin gives a shard that was moved by hand back to the balancer.
func (o *operator) unpin(ctx context.Context, shard *sharddpb.ShardStatus, _ []byte) (*sharddpb.Operation, error) {
	shards, err := o.admin.Shards(ctx, nil)
	if err != nil {
		return nil, err
	}
	for _, s := range shards {
		if s.GetPinned() {
			shard = s
		}
	}
	return o.admin.Unpin(ctx, &sharddpb.UnpinRequest{Shard: shard.GetId()})
}

func (o *operator) transfer(ctx context.Context, shard *sharddpb.ShardStatus, _ []byte) (*sharddpb.Operation, error) {
	voters := shuffled(o.random, shard.GetVoters())
	to := voters[0]
	if to == shard.GetLeader() {
		to = voters[1]
	}
	return o.admin.Transfer(ctx, &sharddpb.TransferRequest{Shard: shard.GetId(), To: to})
}

func (o *operator) drain(ctx context.Context, _ *sharddpb.ShardStatus, _ []byte) (*sharddpb.Operation, error) {
	o.drained = shuffled(o.random, names(o.cluster.Nodes))[0]
	request := &sharddpb.ChangeNodeRequest{Name: o.drained, Change: sharddpb.ChangeNodeRequest_CHANGE_DRAIN}
	if o.random.IntN(3) == 0 {
		request.Change = sharddpb.ChangeNodeRequest_CHANGE_DRAIN_LEADERS
	}
	return o.admin.ChangeNode(ctx, request)
}

// cancel starts an operation and thinks better of it. Coming too late is ErrNotApplied.
func (o *operator) cancel(ctx context.Context, shard *sharddpb.ShardStatus, key []byte) (*sharddpb.Operation, error) {
	victims := []change{{start: (*operator).move}, {start: (*operator).merge}, {start: (*operator).drain}}
	op, err := shuffled(o.random, victims)[0].start(o, ctx, shard, key)
	if err != nil {
		return nil, err
	}
	if err := sleep(ctx, between(o.random, maxCancelDelay)); err != nil {
		return nil, err
	}
	o.journal.Printf("cancel operation %d: %s", op.GetId(), op.GetPlan())
	if _, err := o.admin.Cancel(ctx, op.GetId()); err != nil {
		return nil, err
	}
	op, err = o.admin.Wait(ctx, op.GetId(), nil)
	switch {
	case op.GetState() == sharddpb.Operation_STATE_FAILED:
		return nil, errCancelled
	case err != nil:
		return nil, err
	}
	return nil, fmt.Errorf("%w: operation %d was done first", client.ErrNotApplied, op.GetId())
}

// setThresholds follows the space's size, so that at any rate of calls the balancer has now too few
// shards and now too many.
func (o *operator) setThresholds(ctx context.Context, shard *sharddpb.ShardStatus, _ []byte) (*sharddpb.Operation, error) {
	space := shard.GetSpace().GetName()
	shards, err := o.admin.Shards(ctx, &sharddpb.ListShardsRequest{Space: space})
	if err != nil {
		return nil, err
	}
	var bytes uint64
	for _, s := range shards {
		bytes += s.GetBytes()
	}
	// A controller that has just been elected knows no sizes. Going by those would split the space into thousands of shards.
	o.largest[space] = max(o.largest[space], bytes)
	wanted := uint64(maxShards)
	if len(shards) > maxShards/2 {
		wanted = minShards
	}
	return o.admin.SetSpace(ctx, thresholds(space, o.largest[space]/wanted))
}

func thresholds(space string, splitBytes uint64) *sharddpb.SetSpaceRequest {
	splitBytes = max(splitBytes, minSplitBytes)
	return &sharddpb.SetSpaceRequest{Name: space, SplitBytes: &splitBytes, MergeBytes: new(splitBytes / 2)}
}

// steady keeps the balancer from splitting or merging a space's shards.
func steady(space string) *sharddpb.SetSpaceRequest {
	return &sharddpb.SetSpaceRequest{Name: space, SplitBytes: new(uint64(1 << 30)), MergeBytes: new(uint64(0))}
}
