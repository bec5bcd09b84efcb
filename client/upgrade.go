package client

import (
	"context"

	sharddpb "github.com/shardd/shardd/proto"
)

// Machines lists the machines, each with its version in force and the version that each node has.
func (a *Admin) Machines(ctx context.Context) ([]*sharddpb.MachineStatus, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ListMachines, &sharddpb.ListMachinesRequest{Local: a.local()})
	return response.GetMachines(), err
}

// Upgrade starts to raise a machine's version in all its shards, which cannot be undone. It fails
// unless every node that has the machine can run that version.
func (a *Admin) Upgrade(ctx context.Context, request *sharddpb.UpgradeRequest) (*sharddpb.Operation, error) {
	request = copyOf(request)
	identify(&request.RequestId)
	return start(ctx, a, sharddpb.AdminClient.Upgrade, request, request.DryRun)
}
