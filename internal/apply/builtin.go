package apply

import (
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

func invalid(format string, args ...any) wire.Result {
	return abridged(wire.Result{Status: wire.Invalid, Value: fmt.Appendf(nil, format, args...)})
}

// runForClient runs one of a transaction's built-in commands on the key that t has begun.
func (t *tx) runForClient(call *wire.Call) wire.Result {
	var request pb.TransactionRequest
	if request.UnmarshalVT(call.Argument) != nil || len(request.GetId()) != len(base.TransactionID{}) {
		return invalid("the argument of %s does not decode", call.Operation)
	}
	if len(request.GetKeys()) > base.MaxTransactionKeys {
		return invalid("the transaction has more than the limit of %d keys", base.MaxTransactionKeys)
	}
	id := base.TransactionID(request.GetId())
	if string(call.Operation) == wire.OpCall {
		return t.callInTransaction(id, &request, call.IdempotencyKey)
	}
	var reply pb.TransactionReply
	switch string(call.Operation) {
	case wire.OpRenew:
		reply.Kind = t.renew(id)
	case wire.OpCommit:
		reply.Kind = t.end(id, wire.Committed, request.GetKeys())
	default:
		reply.Kind = t.end(id, wire.Aborted, request.GetKeys())
	}
	return wire.Result{Value: wire.Encode(&reply)}
}

// runForNode runs a command that another shard, or an operator, has sent by way of a node.
func (t *tx) runForNode(call *wire.Call) wire.Result {
	if !t.begin(call.Key) {
		return wire.Result{Status: wire.WrongShard}
	}
	if string(call.Operation) == wire.OpImport {
		return t.importRows(call.Argument)
	}
	if string(call.Operation) == wire.OpDeliver {
		var delivery pb.Delivery
		if delivery.UnmarshalVT(call.Argument) != nil || len(delivery.GetRows()) == 0 {
			return invalid("the delivery does not decode")
		}
		return wire.Result{Value: wire.Encode(t.deliver(&delivery))}
	}
	var errand pb.Errand
	if errand.UnmarshalVT(call.Argument) != nil {
		return invalid("the argument of %s does not decode", call.Operation)
	}
	var id base.TransactionID
	copy(id[:], errand.GetTransaction())
	switch string(call.Operation) {
	case wire.OpDelivered:
		t.delivered(&errand)
	case wire.OpRetire:
		t.retire(wire.AddressOf(errand.GetPeer()), errand.GetMark())
	case wire.OpRetired:
		t.retired(wire.AddressOf(errand.GetPeer()), errand.GetMark())
	case wire.OpAsk:
		return wire.Result{Value: wire.Encode(t.ask(id))}
	case wire.OpResolve:
		t.release(id, decisionIn(&errand))
	case wire.OpForget:
		t.forget(id)
	default:
		return t.settleForOperator(string(call.Operation), &errand)
	}
	return wire.Result{}
}

// decisionIn returns the decision that a home has sent, or has given when it was asked. A space is dropped only once no
// lock depends on its committed records.
func decisionIn(errand *pb.Errand) pb.Decision {
	if errand.GetSpaceGone() {
		return wire.Aborted
	}
	return max(errand.GetDecision(), errand.GetResult().GetDecision())
}
