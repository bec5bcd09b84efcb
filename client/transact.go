package client

import (
	"context"
	"errors"
	"math/rand/v2"

	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/txn"
	"github.com/shardd/shardd/internal/txn/blocking"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

var errTiedToNode = errors.New("a transaction goes to its keys' leaders, so the client cannot be tied to one node: leave out Config.Node")

// Transact runs f as a transaction over any keys of any keyed spaces, as [machine.Transactor] describes.
//
// A transaction may touch 10,000 keys, write 16 MiB and last a minute. If its client dies, its keys are free again
// within about six seconds.
func (c *Client) Transact(ctx context.Context, f func(t machine.Txn) error) error {
	if c.only != nil {
		return route.Failed(false, errTiedToNode)
	}
	l := c.loops[rand.N(len(c.loops))]
	return blocking.Run(ctx, stepping{l}, txn.New(stepping{l}, l.rand, &l.throttle), f)
}

// TransactList has a node run a list of calls as one transaction, for a caller that lacks the machines' Go types. A
// handler's error is in the response. Without an idempotency key, a lost answer is ErrUnknownOutcome.
func (c *Client) TransactList(ctx context.Context, request *sharddpb.TransactRequest) (response *sharddpb.TransactResponse, _ error) {
	uncertain, err := c.run(ctx, unaryCall{once: request.GetIdempotencyKey() == "", long: true, attempt: func(ctx context.Context, p peer) (err error) {
		response, err = sharddpb.NewDataClient(p.conn).Transact(ctx, request)
		return needsV2(err, "a transaction")
	}})
	if err != nil {
		return nil, route.Failed(uncertain, err)
	}
	return response, nil
}
