package client

import (
	"context"

	sharddpb "github.com/shardd/shardd/proto"
)

// Verify compares all of a shard's replicas at one index of its log, which takes as long as reading
// the shard. It calls progress, if that is not nil, a few times a second with how far it has
// come. A replica that differs or cannot be reached is in the result, and is not an error.
func (a *Admin) Verify(ctx context.Context, request *sharddpb.VerifyRequest, progress func(*sharddpb.VerifyResponse)) (*sharddpb.Verification, error) {
	var result *sharddpb.Verification
	_, err := a.client.run(ctx, unaryCall{long: true, attempt: func(ctx context.Context, p peer) error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stream, err := sharddpb.NewAdminClient(p.conn).Verify(ctx, copyOf(request))
		for err == nil && result == nil {
			var response *sharddpb.VerifyResponse
			response, err = stream.Recv()
			if err == nil && progress != nil {
				progress(response)
			}
			result = response.GetResult()
		}
		return err
	}})
	return result, err
}
