package rpc

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

const (
	// defaultCallTimeout bounds the retries for a caller that set no deadline.
	defaultCallTimeout = 10 * time.Second
	// maxReplyMargin is the most by which a call gives up early, so that the caller hears why it
	// failed and not merely that its deadline passed.
	maxReplyMargin = 100 * time.Millisecond
	// locateRetryWait spaces the attempts to find a space while the controller has no leader.
	locateRetryWait = 50 * time.Millisecond
)

func (s dataService) Call(ctx context.Context, request *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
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

	route, err := backend.route(ctx, request)
	if err != nil {
		return nil, err
	}
	runs, err := machineOf(request, route)
	if err != nil {
		return nil, err
	}
	if backend.Machines[runs] == nil {
		return backend.forwardCall(ctx, request, route)
	}
	operation, err := backend.operation(runs, request.GetOperation())
	if err != nil {
		return nil, err
	}
	if !operation.Query {
		if refused := s.mayCommand(ctx, request.GetSpace()); refused != nil {
			return nil, refused
		}
	}
	call, err := decodeCall(request, runs, operation)
	if err != nil {
		return nil, err
	}
	var result []byte
	if request.GetLocal() && call.Query {
		result, err = s.queryHere(ctx, route.GetShard().GetShard(), call, request.GetRead())
	} else {
		result, err = backend.Call(ctx, request.GetSpace(), call)
	}
	if err != nil {
		return failedCall(err)
	}
	return encodeResult(request, operation, result)
}

// refuseKeyInMetadata keeps a caller that follows the custom of HTTP from taking its command for one
// that is safe to repeat.
func refuseKeyInMetadata(ctx context.Context) error {
	for _, name := range []string{"idempotency-key", "x-idempotency-key", "idempotency_key"} {
		if len(metadata.ValueFromIncomingContext(ctx, name)) > 0 {
			return refusal.New(refusal.Invalid, "the metadata %s has no effect: put the key in the request's idempotency_key", name)
		}
	}
	return nil
}

func (s *Server) tooManyCalls() *refusal.Error {
	return refusal.New(refusal.Busy, "node %s has too many calls under way: try again shortly", s.self.Node.GetName())
}

func callTimeout(ctx context.Context) time.Duration {
	deadline, ok := ctx.Deadline()
	if !ok {
		return defaultCallTimeout
	}
	left := time.Until(deadline)
	return left - min(left/10, maxReplyMargin)
}

// route finds the shard of a call's key, and with it the space's machine.
func (b *Backend) route(ctx context.Context, request *sharddpb.CallRequest) (*sharddpb.Route, error) {
	if size := len(request.GetKey()); size > base.MaxKeyBytes {
		return nil, refusal.New(refusal.Invalid, "the key has %d bytes, and the limit is %d", size, base.MaxKeyBytes)
	}
	locate := &sharddpb.LocateRequest{Space: request.GetSpace(), At: &sharddpb.LocateRequest_Key{Key: request.GetKey()}}
	unknown := refusal.New(refusal.Unavailable, "node %s does not know yet where that key of space %.128q is: try again", b.name(), request.GetSpace())
	for range waiting.Attempts(ctx, waiting.Backoff{Min: locateRetryWait, Max: locateRetryWait}) {
		located, err := b.locate(ctx, locate)
		if routes := located.GetRoutes(); len(routes) > 0 {
			return routes[0], nil
		}
		if refused := refusal.From(err); refused != nil {
			if refused.GetCode() != refusal.Unavailable {
				return nil, refused
			}
			unknown = refused
		}
	}
	return nil, unknown
}

// machineOf returns the machine that serves route's space, unless the call was meant for another.
func machineOf(request *sharddpb.CallRequest, route *sharddpb.Route) (string, error) {
	runs := route.GetShard().GetSpace().GetMachine()
	if want := request.GetMachine(); want != "" && want != runs {
		return "", refusal.New(refusal.Invalid, "space %q is served by machine %q, not %.128q", request.GetSpace(), runs, want)
	}
	return runs, nil
}

// operation looks up a command or a query of a machine that this node has.
func (b *Backend) operation(runs, name string) (*definition.Operation, error) {
	if operation := b.Machines[runs].Operation([]byte(name)); operation != nil {
		return operation, nil
	}
	unknown := refusal.New(refusal.UnknownOperation, "%s", b.Machines[runs].Lacks(b.name(), "command or query", name))
	unknown.Operation = text(name)
	return nil, unknown
}

// holder picks a node that holds route's shard, for a call whose machine this node lacks.
func (b *Backend) holder(ctx context.Context, request *sharddpb.CallRequest, route *sharddpb.Route) (base.NodeID, error) {
	holders := wire.ConfigOf(route.GetShard().GetConfig()).Voters
	i := slices.IndexFunc(holders, func(m base.Member) bool {
		return b.mayForward(ctx, m.Node) && b.Peers.Connected(m.Node)
	})
	if i < 0 || request.GetLocal() {
		return 0, refusal.New(refusal.Unavailable, "node %s was built without machine %q: ask a node that holds the shard",
			b.name(), route.GetShard().GetSpace().GetMachine())
	}
	return holders[i].Node, nil
}

// forwardCall passes on a call for a machine that this node lacks, and so cannot decode.
func (b *Backend) forwardCall(ctx context.Context, request *sharddpb.CallRequest, route *sharddpb.Route) (*sharddpb.CallResponse, error) {
	holder, err := b.holder(ctx, request, route)
	if err != nil {
		return nil, err
	}
	// A lost reply leaves only a command in doubt. A holder that is too old to say which this is may
	// have run one.
	converted, _ := peer.Forward(ctx, b.Peers, holder, b.probeTimeout(), peer.Reading, func(ctx context.Context, conn grpc.ClientConnInterface) (*sharddpb.ConvertResponse, error) {
		return sharddpb.NewDataClient(conn).Convert(ctx, &sharddpb.ConvertRequest{Call: request})
	})
	deadline, _ := ctx.Deadline()
	return peer.Forward(ctx, b.Peers, holder, time.Until(deadline), peer.Effect(!converted.GetQuery()), func(ctx context.Context, conn grpc.ClientConnInterface) (*sharddpb.CallResponse, error) {
		return sharddpb.NewDataClient(conn).Call(ctx, request)
	})
}

func decodeCall(request *sharddpb.CallRequest, runs string, operation *definition.Operation) (machine.Request, error) {
	call := machine.Request{Machine: runs, Operation: operation.Name, Key: string(request.GetKey()), Query: operation.Query}
	call.IdempotencyKey = request.GetIdempotencyKey()
	if call.Query && call.IdempotencyKey != "" {
		return call, refusal.New(refusal.Invalid, "%q is a query, and only a command takes an idempotency key", operation.Name)
	}
	switch request.GetRead() {
	case sharddpb.Read_READ_UNSPECIFIED, sharddpb.Read_READ_LINEARIZABLE:
		call.Read = machine.Linearizable
	case sharddpb.Read_READ_LOG:
		call.Read = machine.Log
	case sharddpb.Read_READ_LEASE:
		call.Read = machine.Lease
	case sharddpb.Read_READ_STALE:
		call.Read = machine.Stale
	default:
		return call, refusal.New(refusal.Invalid, "there is no read mode %d", request.GetRead())
	}
	var err error
	if argument, ok := request.GetArgument().(*sharddpb.CallRequest_Encoded); ok {
		call.Argument, err = operation.AdmitArgument(argument.Encoded)
	} else {
		call.Argument, err = operation.ArgumentFromJSON([]byte(request.GetJson()))
	}
	if err != nil {
		return call, refusal.New(refusal.Invalid, "%s", text(err.Error()))
	}
	if size := len(call.Argument); size > base.MaxValueBytes {
		return call, refusal.New(refusal.Invalid, "the argument has %d bytes, and the limit is %d", size, base.MaxValueBytes)
	}
	return call, nil
}

func encodeResult(request *sharddpb.CallRequest, operation *definition.Operation, result []byte) (*sharddpb.CallResponse, error) {
	if _, encoded := request.GetArgument().(*sharddpb.CallRequest_Encoded); encoded {
		return &sharddpb.CallResponse{Result: &sharddpb.CallResponse_Encoded{Encoded: result}}, nil
	}
	json, err := operation.ResultToJSON(result)
	if err != nil {
		// Every other code would promise that a command changed nothing.
		code := refusal.Uncertain
		if operation.Query {
			code = refusal.Invalid
		}
		return nil, refusal.New(code, "%q ran, but its result has no JSON form: %s", operation.Name, text(err.Error()))
	}
	return &sharddpb.CallResponse{Result: &sharddpb.CallResponse_Json{Json: text(string(json))}}, nil
}

// failedCall keeps the three kinds of failure apart: the machine's own error is a response, an
// unknown outcome is Uncertain, and any other refusal promises that nothing was changed.
func failedCall(err error) (*sharddpb.CallResponse, error) {
	if failure, ok := errors.AsType[*calling.Failure](err); ok {
		return &sharddpb.CallResponse{Result: &sharddpb.CallResponse_Error{Error: &sharddpb.MachineError{
			Machine: failure.Machine, Name: text(failure.Name), Message: text(failure.Message), Panicked: failure.Panicked,
		}}}, nil
	}
	if errors.Is(err, calling.ErrUnknownOutcome) {
		return nil, refusal.New(refusal.Uncertain, "%s", cause(err, calling.ErrUnknownOutcome))
	}
	if refused := refusal.From(err); refused != nil && refused.GetCode() != refusal.Uncertain {
		return nil, refused
	}
	return nil, refusal.New(refusal.Unavailable, "%s", cause(err, calling.ErrNotApplied))
}

// cause returns err's text without that of its kind, which the caller's own client adds again.
func cause(err, kind error) string {
	return text(strings.TrimPrefix(err.Error(), kind.Error()+": "))
}

// text makes a user's bytes fit a protobuf string.
func text(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
