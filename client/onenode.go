package client

import (
	"context"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// oneNodePageKeys is the most keys that a scan of one node asks for at a time.
const oneNodePageKeys = 1024

// askOnlyNode runs a read on the node that Config.Node names. There is nothing to route.
func (s *Space) askOnlyNode(ctx context.Context, request *route.Request, attempt func(context.Context, sharddpb.DataClient) error) error {
	err := request.Check()
	if err == nil {
		_, err = s.client.run(ctx, unaryCall{here: true, attempt: func(ctx context.Context, p peer) error {
			return attempt(ctx, sharddpb.NewDataClient(p.conn))
		}})
	}
	if err != nil {
		return route.Failed(false, err)
	}
	return nil
}

// locateOn returns the shard that holds position, as one node sees it.
func locateOn(ctx context.Context, data sharddpb.DataClient, space string, position base.Position) (base.Descriptor, error) {
	answer, err := data.Locate(ctx, &sharddpb.LocateRequest{Space: space, At: &sharddpb.LocateRequest_Position{Position: []byte(position)}})
	if err != nil {
		return base.Descriptor{}, err
	}
	for _, r := range answer.GetRoutes() {
		if shard := wire.DescriptorOf(r.GetShard()); shard.Span.Contains(position) {
			return shard, nil
		}
	}
	return base.Descriptor{}, refusal.New(refusal.Unavailable, "the node does not know yet which shard of space %q holds the key", space)
}

func (s *Space) pageFromOnlyNode(ctx context.Context, request *route.Request) error {
	return s.askOnlyNode(ctx, request, func(ctx context.Context, data sharddpb.DataClient) error {
		// Where a scan starts depends on whether the space is hashed, which any shard tells.
		shard, err := locateOn(ctx, data, s.name, "")
		if from := request.Scan.From(shard.Space); err == nil && !shard.Span.Contains(from) {
			shard, err = locateOn(ctx, data, s.name, from)
		}
		if err != nil {
			return err
		}
		if err := request.Fits(shard.Space); err != nil {
			return err
		}
		receipt, err := exchange(ctx, data, &sharddpb.Parcel{
			Id: 1, Shard: uint64(shard.Group), Machine: shard.Space.Machine,
			Read: request.Read, Scan: request.AskPage(shard.Space, oneNodePageKeys),
		})
		if err != nil {
			return err
		}
		return request.TakePage(shard.Space, receipt.GetPage())
	})
}

// exchange sends one parcel on a stream of its own, which ends with ctx.
func exchange(ctx context.Context, data sharddpb.DataClient, parcel *sharddpb.Parcel) (*sharddpb.Receipt, error) {
	s, err := data.Stream(ctx)
	if err != nil {
		return nil, err
	}
	_ = s.Send(&sharddpb.StreamRequest{Parcels: []*sharddpb.Parcel{parcel}}) // if it fails, Recv says why
	for {
		response, err := s.Recv()
		if err != nil {
			return nil, err
		}
		for _, receipt := range response.GetReceipts() {
			if refused := receipt.GetRefusal(); refused != nil {
				return nil, &refusal.Error{Refusal: refused}
			}
			if receipt.GetId() == parcel.GetId() {
				return receipt, nil
			}
		}
	}
}
