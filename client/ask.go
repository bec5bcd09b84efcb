package client

import (
	"context"

	sharddpb "github.com/shardd/shardd/proto"
)

// Ask is for the methods of the Data service that speak JSON, such as Describe, Inspect and Import. It calls request
// with one node after another, until that succeeds, is refused for good, or ctx ends. So what request does must be safe
// to repeat, which Call is not.
func (c *Client) Ask(ctx context.Context, request func(context.Context, sharddpb.DataClient) error) error {
	_, err := c.run(ctx, unaryCall{long: true, attempt: func(ctx context.Context, p peer) error {
		return needsV2(request(ctx, sharddpb.NewDataClient(p.conn)), "this request")
	}})
	return err
}
