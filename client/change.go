package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

// CreateSpace starts to make a space.
func (a *Admin) CreateSpace(ctx context.Context, request *sharddpb.CreateSpaceRequest) (*sharddpb.Operation, error) {
	return start(ctx, a, sharddpb.AdminClient.CreateSpace, identified(request), false)
}

// DropSpace starts to delete a space and all its data. With Force it deletes nothing, and only frees
// the name that a dropped space still holds.
func (a *Admin) DropSpace(ctx context.Context, request *sharddpb.DropSpaceRequest) (*sharddpb.Operation, error) {
	if request.GetForce() {
		if err := a.checkDropped(ctx, request.GetName()); err != nil {
			return nil, err
		}
	}
	return start(ctx, a, sharddpb.AdminClient.DropSpace, identified(request), false)
}

// checkDropped refuses the name of a live space. A leader of the first release ignores Force, and would drop it.
func (a *Admin) checkDropped(ctx context.Context, name string) error {
	list, _, err := ask(ctx, a, sharddpb.AdminClient.ListSpaces, &sharddpb.ListSpacesRequest{})
	if err != nil {
		return err
	}
	if slices.ContainsFunc(list.GetSpaces(), func(s *sharddpb.SpaceStatus) bool { return s.GetSpace().GetName() == name }) {
		return route.Failed(false, refusal.New(refusal.Conflict,
			"space %q exists, and --force drops nothing; it only frees the name of a space that was dropped", name))
	}
	return nil
}

// Split starts to cut a shard in two.
func (a *Admin) Split(ctx context.Context, request *sharddpb.SplitRequest) (*sharddpb.Operation, error) {
	return start(ctx, a, sharddpb.AdminClient.Split, identified(request), request.GetDryRun())
}

// Merge starts to make a shard absorb its right neighbour.
func (a *Admin) Merge(ctx context.Context, request *sharddpb.MergeRequest) (*sharddpb.Operation, error) {
	return start(ctx, a, sharddpb.AdminClient.Merge, identified(request), request.GetDryRun())
}

// Move starts to change which nodes hold a shard.
func (a *Admin) Move(ctx context.Context, request *sharddpb.MoveRequest) (*sharddpb.Operation, error) {
	return start(ctx, a, sharddpb.AdminClient.Move, identified(request), request.GetDryRun())
}

// Transfer starts to hand a shard's leadership to another of its replicas.
func (a *Admin) Transfer(ctx context.Context, request *sharddpb.TransferRequest) (*sharddpb.Operation, error) {
	return start(ctx, a, sharddpb.AdminClient.Transfer, identified(request), request.GetDryRun())
}

// SetSpace changes the settings that request has. The balancer then works towards them.
func (a *Admin) SetSpace(ctx context.Context, request *sharddpb.SetSpaceRequest) (*sharddpb.Operation, error) {
	return start(ctx, a, sharddpb.AdminClient.SetSpace, identified(request), false)
}

// ChangeNode starts to drain, undrain, remove or replace a node.
func (a *Admin) ChangeNode(ctx context.Context, request *sharddpb.ChangeNodeRequest) (*sharddpb.Operation, error) {
	return start(ctx, a, sharddpb.AdminClient.ChangeNode, identified(request), request.GetDryRun())
}

// Unpin lets the balancer move a shard that was moved by hand.
func (a *Admin) Unpin(ctx context.Context, request *sharddpb.UnpinRequest) (*sharddpb.Operation, error) {
	return start(ctx, a, sharddpb.AdminClient.Unpin, identified(request), false)
}

// Cancel asks for an operation to be given up, and returns it. Wait then shows it failed, or done
// if the request came too late.
func (a *Admin) Cancel(ctx context.Context, id uint64) (*sharddpb.Operation, error) {
	request := &sharddpb.CancelOperationRequest{Id: id}
	return start(ctx, a, sharddpb.AdminClient.CancelOperation, identified(request), false)
}

// SetBalancer changes the settings that request has.
func (a *Admin) SetBalancer(ctx context.Context, request *sharddpb.SetBalancerRequest) (*sharddpb.Operation, error) {
	return start(ctx, a, sharddpb.AdminClient.SetBalancer, identified(request), false)
}

// Upgrade starts to raise a machine's version in all its shards, which cannot be undone. It fails
// unless every node that has the machine can run that version. With Cluster set, it raises or holds
// the cluster version instead.
func (a *Admin) Upgrade(ctx context.Context, request *sharddpb.UpgradeRequest) (*sharddpb.Operation, error) {
	op, err := start(ctx, a, sharddpb.AdminClient.Upgrade, identified(request), request.GetDryRun())
	if request.GetCluster() && codeOf(err) == refusal.NotFound {
		// Such a leader sees a request for a machine with no name.
		err = route.Failed(false, refusal.New(refusal.Conflict, "%s", a.whyOldLeader(ctx)))
	}
	return op, err
}

func (a *Admin) whyOldLeader(ctx context.Context) string {
	status, _ := a.Status(ctx) // It only adds a name.
	return fmt.Sprintf("%s leads the controller, and its build has only cluster version 1; restart it with the new build, "+
		"or let a node that has that build lead with \"shardctl transfer 1 --to NODE\"", cmp.Or(status.GetControllerLeader(), "a node"))
}
