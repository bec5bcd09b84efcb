package client

import (
	"context"

	sharddpb "github.com/shardd/shardd/proto"
)

// Bars lists the calls that are barred because they crashed or hung a node, oldest first.
func (a *Admin) Bars(ctx context.Context) ([]*sharddpb.Bar, error) {
	response, _, err := ask(ctx, a, sharddpb.AdminClient.ListBars, &sharddpb.ListBarsRequest{Local: a.local()})
	return response.GetBars(), err
}

// LiftBar lets a barred call run again. If its handler is as it was, the call will harm a node again.
func (a *Admin) LiftBar(ctx context.Context, request *sharddpb.LiftBarRequest) (*sharddpb.Operation, error) {
	return start(ctx, a, sharddpb.AdminClient.LiftBar, identified(request), false)
}
