package rpc

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

func (s dataService) Transact(ctx context.Context, request *sharddpb.TransactRequest) (*sharddpb.TransactResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	if err := refuseKeyInMetadata(ctx); err != nil {
		return nil, err
	}
	weight := s.weigh(request.SizeVT())
	if !s.callBudget.TryAcquire(weight) {
		return nil, s.tooManyCalls()
	}
	defer s.callBudget.Release(weight)
	ctx, cancel := context.WithTimeout(ctx, callTimeout(ctx))
	defer cancel()

	list, err := backend.decodeList(ctx, request)
	if err != nil {
		return nil, err
	}
	response, err := list.run(ctx, backend.Transactor)
	if err != nil {
		_, err = failedCall(err)
	}
	return response, err
}

// callList is a transaction that a caller has sent whole.
type callList struct {
	calls []listedCall
	// once is nil unless it has an idempotency key.
	once *pb.Remembered
}

type listedCall struct {
	asked     *sharddpb.CallRequest
	operation *definition.Operation
	request   machine.Request
}

func (b *Backend) decodeList(ctx context.Context, request *sharddpb.TransactRequest) (list callList, _ error) {
	if count := len(request.GetCalls()); count > base.MaxTransactionKeys {
		return list, refusal.New(refusal.Invalid, "the transaction has %d calls, and the limit is %d", count, base.MaxTransactionKeys)
	}
	if key := request.GetIdempotencyKey(); key != "" {
		if _, err := calling.OptionsOf([]machine.Option{machine.IdempotencyKey(key)}); err != nil {
			return list, refusal.New(refusal.Invalid, "%v", err)
		}
		list.once = &pb.Remembered{IdempotencyKey: key}
	}
	routes, fingerprint := map[string]*sharddpb.Route{}, sha256.New()
	for i, asked := range request.GetCalls() {
		call, err := b.decodeListed(ctx, asked, routes)
		if err != nil {
			return list, inCall(i, err)
		}
		list.calls = append(list.calls, call)
		_, encoded := asked.GetArgument().(*sharddpb.CallRequest_Encoded)
		_, _ = fmt.Fprintf(fingerprint, "%q %q %q %q %t %d\n%s", asked.GetSpace(), asked.GetKey(), asked.GetOperation(),
			asked.GetIdempotencyKey(), encoded, len(call.request.Argument), call.request.Argument)
	}
	if list.once != nil {
		list.once.Fingerprint = fingerprint.Sum(nil)
	}
	return list, nil
}

// decodeListed looks each space up once, in routes.
func (b *Backend) decodeListed(ctx context.Context, asked *sharddpb.CallRequest, routes map[string]*sharddpb.Route) (call listedCall, err error) {
	route := routes[asked.GetSpace()]
	if route == nil {
		route, err = b.route(ctx, asked)
		if err != nil {
			return call, err
		}
		routes[asked.GetSpace()] = route
	}
	runs, err := machineOf(asked, route)
	switch {
	case err != nil:
		return call, err
	case asked.GetLocal():
		return call, refusal.New(refusal.Invalid, "a call in a transaction cannot be local")
	case b.Machines[runs] == nil:
		return call, refusal.New(refusal.Unavailable, "node %s was built without machine %q: ask a node that has all the transaction's machines", b.name(), runs)
	}
	call.asked = asked
	call.operation, err = b.operation(runs, asked.GetOperation())
	if err == nil {
		call.request, err = decodeCall(asked, runs, call.operation)
	}
	return call, err
}

// inCall says of a refusal which call it concerns.
func inCall(index int, err error) error {
	if why := refusal.From(err); why != nil {
		return refusal.New(why.GetCode(), "call %d: %s", index, why.GetMessage())
	}
	return err
}

// errHandlerFailed aborts a list, whose response then has the handler's error.
var errHandlerFailed = errors.New("a handler failed")

// run commits the list. As for a single call, an idempotency key also keeps a handler's error, which takes a second
// transaction, since the first has aborted.
func (l callList) run(ctx context.Context, transactor machine.Transactor) (response *sharddpb.TransactResponse, _ error) {
	if len(l.calls) == 0 {
		return new(sharddpb.TransactResponse), nil
	}
	err := transactor.Transact(ctx, func(t machine.Txn) (err error) {
		response, err = l.remembered(ctx, t, nil)
		if response != nil || err != nil {
			return err
		}
		response, err = l.callAll(ctx, t)
		if err == nil {
			_, err = l.remembered(ctx, t, response)
		}
		return err
	})
	if !errors.Is(err, errHandlerFailed) {
		return response, err
	}
	failure := response
	err = transactor.Transact(ctx, func(t machine.Txn) (err error) {
		response, err = l.remembered(ctx, t, failure)
		return err
	})
	return cmp.Or(response, failure), err
}

func (l callList) callAll(ctx context.Context, t machine.Txn) (*sharddpb.TransactResponse, error) {
	response, bytes := new(sharddpb.TransactResponse), 0
	for i, call := range l.calls {
		result, err := t.Space(call.asked.GetSpace()).Call(ctx, call.request)
		if _, handlers := errors.AsType[*calling.Failure](err); handlers {
			failed, _ := failedCall(err)
			return &sharddpb.TransactResponse{Error: failed.GetError(), Index: uint32(i)}, errHandlerFailed
		} else if err != nil {
			return nil, inCall(i, err)
		}
		encoded, err := encodeResult(call.asked, call.operation, result)
		if err != nil {
			return nil, refusal.New(refusal.Invalid, "call %d: %v", i, err)
		}
		const framingBytes = 5
		bytes += encoded.SizeVT() + framingBytes
		if bytes > base.MaxValueBytes {
			return nil, refusal.New(refusal.Invalid, "call %d: the results are over the limit of %d bytes together", i, base.MaxValueBytes)
		}
		response.Results = append(response.Results, encoded)
	}
	return response, nil
}

// remembered returns the response that the list's idempotency key has, if any. If it has none it gets keep, unless that
// is nil. The record lies beside the first call's key.
func (l callList) remembered(ctx context.Context, t machine.Txn, keep *sharddpb.TransactResponse) (*sharddpb.TransactResponse, error) {
	if l.once == nil {
		return nil, nil
	}
	first, operation := l.calls[0], wire.OpRecall
	asked := &pb.Remembered{IdempotencyKey: l.once.GetIdempotencyKey(), Fingerprint: l.once.GetFingerprint()}
	if keep != nil {
		operation, asked.Reply = wire.OpRemember, wire.Encode(keep)
	}
	kept, err := t.Space(first.asked.GetSpace()).Call(ctx, machine.Request{Operation: operation, Key: first.request.Key, Argument: wire.Encode(asked)})
	if err != nil || len(kept) == 0 || kept[0] == 0 {
		return nil, err
	}
	response := new(sharddpb.TransactResponse)
	return response, response.UnmarshalVT(kept[1:])
}
