package rpc

import (
	"context"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// queryHere runs a query on this node's own replica, once.
func (s *Server) queryHere(ctx context.Context, shard uint64, call machine.Request, read sharddpb.Read) ([]byte, error) {
	section := wire.AppendCall(wire.BeginSection(nil, base.ClientID{}, 0), 0, 0, call.Operation, call.Key, call.Argument)
	answered := make(chan *sharddpb.Receipt, 1)
	parcel := &sharddpb.Parcel{Shard: shard, Machine: call.Machine, Read: read, Queries: section}
	s.submit(parcel, func(r *sharddpb.Receipt) { answered <- r }, nil)
	var receipt *sharddpb.Receipt
	select {
	case receipt = <-answered:
	case <-ctx.Done():
		return nil, refusal.New(refusal.Unavailable, "node %s could not answer in time: its replica may have no leader, which only a stale read can do without", s.self.Node.GetName())
	}
	if receipt.GetRefusal() != nil {
		return nil, &refusal.Error{Refusal: receipt.GetRefusal()}
	}
	result, _, err := wire.NextResult(receipt.GetResults())
	if err != nil {
		return nil, err
	}
	switch result.Status {
	case wire.OK, wire.Failed, wire.Panicked:
		outcome := route.OutcomeOf(call.Machine, result)
		return outcome.Result, outcome.Err
	case wire.Invalid:
		return nil, refusal.New(refusal.Invalid, "%s", text(string(result.Value)))
	case wire.Waiting:
		if seen, _ := result.Waited(); wire.Obstructed(seen) {
			return nil, refusal.New(refusal.Busy, "a transaction has locked the key: try again")
		}
		return nil, refusal.New(refusal.Invalid, "the query chose to wait, which it cannot do when one node alone is asked")
	default:
		return nil, refusal.New(refusal.WrongShard, "node %s's replica of shard %d does not own that key: try again", s.self.Node.GetName(), shard)
	}
}
