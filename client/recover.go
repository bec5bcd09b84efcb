package client

import (
	"context"
	"time"

	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/waiting"
	sharddpb "github.com/shardd/shardd/proto"
)

// haltPatience is how long a recovery that has begun may go on failing. A survivor that is halting
// closes its port until its running jobs have ended.
const haltPatience = 15 * time.Second

// Recover brings the cluster back without nodes that are lost for good, and bans them. It stops all
// service while it runs, and loses the writes that only those nodes had. With DryRun it changes
// nothing, and returns the plan.
//
// It fails with ErrNotApplied, or with ErrUnknownOutcome once it has begun. Calling it again then
// finishes the recovery, and the survivors may serve nothing until that is done.
func (a *Admin) Recover(ctx context.Context, request *sharddpb.RecoverRequest) (*sharddpb.RecoverResponse, error) {
	request = copyOf(request)
	var (
		cause    error
		begun    bool
		answered = time.Now()
	)
	for range waiting.Attempts(ctx, backoff()) {
		var response *sharddpb.RecoverResponse
		uncertain, err := a.client.run(ctx, unaryCall{once: !request.GetDryRun(), long: true, attempt: func(ctx context.Context, p peer) (err error) {
			response, err = sharddpb.NewAdminClient(p.conn).Recover(ctx, request)
			return err
		}})
		if err == nil && !response.GetUnfinished() {
			response.AlreadyDone = response.GetAlreadyDone() && !begun
			return response, nil
		}
		if err == nil || !begun {
			answered = time.Now()
		}
		begun = begun || err == nil || uncertain && !request.GetDryRun()
		if !begun || time.Since(answered) > haltPatience {
			return nil, route.Failed(begun, err)
		}
		cause = err
	}
	return nil, route.Failed(true, because(ended(ctx), cause))
}
