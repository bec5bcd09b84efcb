package client

import (
	"context"

	"github.com/shardd/shardd/internal/route"
	sharddpb "github.com/shardd/shardd/proto"
)

// Messages lists the messages between keys that are overdue or have failed: those from or to a space, or all if space
// is empty. It asks every shard.
func (a *Admin) Messages(ctx context.Context, space string) (response *sharddpb.ListMessagesResponse, _ error) {
	_, err := a.client.run(ctx, unaryCall{long: true, attempt: func(ctx context.Context, p peer) (err error) {
		response, err = sharddpb.NewAdminClient(p.conn).ListMessages(ctx, &sharddpb.ListMessagesRequest{Space: space})
		return needsV2(err, "a list of messages")
	}})
	return response, err
}

// SettleMessage sends a failed message again, or discards one. An overdue message that is discarded may run all the
// same, if it is on its way.
func (a *Admin) SettleMessage(ctx context.Context, request *sharddpb.SettleMessageRequest) error {
	uncertain, err := a.client.run(ctx, unaryCall{once: true, attempt: func(ctx context.Context, p peer) error {
		_, err := sharddpb.NewAdminClient(p.conn).SettleMessage(ctx, request)
		return needsV2(err, "a message")
	}})
	if err != nil {
		return route.Failed(uncertain, err)
	}
	return nil
}
