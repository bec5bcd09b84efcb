package client

import (
	"context"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

// EnsureSpace makes a space and waits for it, unless there is one of that name. Every instance of a
// service can call it as it starts. A space that exists is left as it is, but must have the machine
// that request names.
func (a *Admin) EnsureSpace(ctx context.Context, request *sharddpb.CreateSpaceRequest) error {
	op, err := a.CreateSpace(ctx, request)
	if err == nil {
		_, err = a.Wait(ctx, op.GetId(), nil)
		return err
	}
	if codeOf(err) != refusal.Conflict {
		return err
	}
	spaces, listErr := a.Spaces(ctx)
	if listErr != nil {
		return route.Failed(false, listErr)
	}
	for _, status := range spaces {
		if space := status.GetSpace(); space.GetName() == request.GetName() {
			if want := request.GetMachine(); want != "" && want != space.GetMachine() {
				return route.Failed(false, refusal.New(refusal.Conflict, "space %q exists with machine %q, not %q: choose another name", space.GetName(), space.GetMachine(), want))
			}
			return nil
		}
	}
	return err
}
