package apply

import (
	"bytes"
	"cmp"

	"github.com/shardd/shardd/internal/apply/agenda"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// callInTransaction locks the key that t has begun, whose due timers have fired, and runs a handler over the
// transaction's intents there. A transaction's first call also makes its record, whatever the handler does.
func (t *tx) callInTransaction(id base.TransactionID, request *pb.TransactionRequest, idempotencyKey []byte) wire.Result {
	m, held := t.meta(), t.lock()
	own := base.Address{Space: m.Space.ID, Key: string(t.key)}
	lock := wire.Lock{ID: id, Age: cmp.Or(base.Time(request.GetAge()), m.Time), Taken: m.Revision, Home: own}
	first := request.GetHome() == nil
	if !first {
		lock.Home = wire.AddressOf(request.GetHome())
	}
	op, refused := t.admitToTransaction(id, request, held)
	if refused.Status != wire.OK {
		return refused
	}
	reply := &pb.TransactionReply{Kind: pb.TransactionReply_KIND_DONE, Age: int64(lock.Age), Space: uint64(own.Space)}
	switch {
	case held != nil && held.ID == id:
	case !first && (lock.Home == own || !t.knowsSpace(lock.Home.Space)):
		// Nothing would ever release this lock. A home that is no longer locked has had its decision.
		reply.Kind = pb.TransactionReply_KIND_EXPIRED
	default:
		reply.Kind = t.contend(&lock, held, request)
	}
	if reply.GetKind() == pb.TransactionReply_KIND_WAIT {
		reply.Holder = held.ID.Tag()
	}
	if reply.GetKind() != pb.TransactionReply_KIND_DONE {
		return wire.Result{Value: wire.Encode(reply)}
	}
	result, intent, earlierBytes := t.runOverIntents(held, op, &wire.Call{
		Operation: []byte(request.GetOperation()), Argument: request.GetArgument(), IdempotencyKey: idempotencyKey,
	})
	if result.Status == wire.Again {
		return result
	}
	bytes := carriedBytes(intent, t.key)
	if earlierBytes+bytes > base.MaxTransactionBytes {
		// Its client gives the transaction up on seeing the size.
		result, intent = invalid("the transaction writes more than the limit of %d bytes", base.MaxTransactionBytes), nil
	}
	reply.Status, reply.Result, reply.Bytes = uint32(result.Status), result.Value, uint64(bytes)
	if result.Status != wire.OK {
		reply.Machine = m.Space.Machine
	}
	switch {
	case held == nil:
		t.takeLock(lock, intent)
	case len(intent) > 0:
		t.addIntent(*held, intent)
	}
	if first {
		t.beginRecord(id)
	}
	return wire.Result{Value: wire.Encode(reply)}
}

// admitToTransaction returns the operation that a call names, which is nil for a built-in one, or else a refusal.
func (t *tx) admitToTransaction(id base.TransactionID, request *pb.TransactionRequest, held *agenda.Lock) (*definition.Operation, wire.Result) {
	m, machine, name := t.meta(), t.shard.machine, request.GetOperation()
	op, first := machine.Operation([]byte(name)), request.GetHome() == nil
	switch {
	case first && m.Sealed:
		return nil, invalid("space %q is being dropped", m.Space.Name)
	case first && t.recorded(id), len(request.GetHome().GetKey()) > base.MaxKeyBytes:
		return nil, invalid("the transaction's ID is in use, or its home is no key")
	case held != nil && held.ID == id && held.Later >= base.MaxKeyCalls-1 && (!request.GetQuery() || name == wire.OpRemember):
		return nil, invalid("the transaction changes one key in more than the limit of %d calls", base.MaxKeyCalls)
	case name == wire.OpRecall || name == wire.OpRemember:
		return nil, wire.Result{}
	case len(request.GetArgument()) > base.MaxValueBytes:
		return nil, invalid("the argument is %d bytes, over the limit of %d", len(request.GetArgument()), base.MaxValueBytes)
	case op == nil || op.Query != request.GetQuery():
		return nil, invalid("machine %q has no such command or query as %.128q; %s", machine.Name(), name, machine.Offers())
	case op.Since > m.Version:
		return nil, invalid("%s", t.whyTooEarly(op))
	default:
		return op, wire.Result{}
	}
}

// contend decides whether a transaction gets a key that it does not hold yet. held is another's lock, or nil.
//
// A transaction that holds locks waits only for younger ones, and otherwise aborts, so no waits form a circle. It keeps
// its age when it runs again, so in the end it is the oldest. A first call holds nothing, and can always wait,
// though its client may prefer to come again after a pause.
func (t *tx) contend(wanted *wire.Lock, held *agenda.Lock, request *pb.TransactionRequest) pb.TransactionReply_Kind {
	u, key, first := &t.shard.unsettled, string(t.key), request.GetHome() == nil
	if held != nil {
		switch {
		case first && request.GetSkipsLine():
			return pb.TransactionReply_KIND_BACK_OFF
		case !first && !older(wanted, &held.Lock):
			u.lines.leave(key, wanted.Age)
			return pb.TransactionReply_KIND_YIELD
		case u.Turn == 0 || u.lines.join(key, wanted.Age):
			return pb.TransactionReply_KIND_WAIT
		default:
			return pb.TransactionReply_KIND_BACK_OFF
		}
	}
	switch ahead := u.lines.ahead(key, wanted.Age, t.meta().Time, u.Turn); {
	case ahead == anOlderTransaction && !first:
		u.lines.leave(key, wanted.Age)
		return pb.TransactionReply_KIND_YIELD
	case ahead != nobody || first && t.evaluation.room.lacksLocks(first):
		return pb.TransactionReply_KIND_BACK_OFF
	case t.evaluation.room.lacksLocks(first):
		return pb.TransactionReply_KIND_NO_ROOM
	default:
		u.lines.taken(key, wanted.Age)
		return pb.TransactionReply_KIND_DONE
	}
}

// knowsSpace reports whether this node could find the keys of a space, in order to resolve a lock.
func (t *tx) knowsSpace(id base.SpaceID) bool {
	return id == t.shard.meta.Space.ID || t.evaluation.directory.Keyed[id]
}

func older(a, b *wire.Lock) bool {
	return cmp.Or(cmp.Compare(a.Age, b.Age), bytes.Compare(a.ID[:], b.ID[:])) < 0
}

// runOverIntents runs a call as the transaction that holds, or is about to hold, the key. It returns the call's intent,
// and the size of the earlier ones.
func (t *tx) runOverIntents(held *agenda.Lock, op *definition.Operation, call *wire.Call) (result wire.Result, effects []byte, earlierBytes int) {
	t.intent, t.levels = newIntent(t.intentsOf(held), t.key), nil
	earlierBytes = t.intent.earlierBytes
	if op == nil {
		result = t.remember(call)
	} else {
		result = t.runCommand(op, call)
	}
	effects = t.intent.effects.Bytes()
	t.intent, t.levels = nil, nil
	if seen, wait := result.Waited(); result.Status == wire.Waiting && !wire.Obstructed(seen) {
		// The transaction will abort, and then wait for the key to leave the revision that it has without the intents.
		result = wire.Waited(t.seenRevision(), wait)
	}
	return result, effects, earlierBytes
}
