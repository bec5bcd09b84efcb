package client

import (
	"context"
	"fmt"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/strictjson"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// CallJSON runs a command or a query for a caller that lacks the machine's Go types. arg may be empty.
// A node turns the argument from JSON, and the result into it. In between it is a call like any
// other, which outlasts the loss of nodes, and runs a command at most once.
//
// A client that cannot reach the nodes where they say they are leaves the whole call to one that it
// can reach. If that node's answer to a command is lost, the error is ErrUnknownOutcome.
func (s *Space) CallJSON(ctx context.Context, key, op string, arg []byte, opts ...machine.Option) ([]byte, error) {
	options, err := calling.OptionsOf(opts)
	request := route.Request{
		Space: s.name, Operation: op, Key: key,
		Read: route.ReadOf(machine.Consistency(options.Read)), IdempotencyKey: options.IdempotencyKey,
	}
	if err == nil {
		err = checkJSON(arg)
	}
	if err == nil {
		err = request.Check()
	}
	if err != nil {
		return nil, route.Failed(false, err)
	}
	message := s.message(&request)
	if len(arg) > 0 {
		message.Argument = &sharddpb.CallRequest_Json{Json: string(arg)}
	}
	converted, err := s.convert(ctx, &sharddpb.ConvertRequest{Call: message})
	if err != nil {
		return nil, route.Failed(false, err)
	}
	if converted.GetQuery() {
		request.Kind = route.Query
	}
	if converted == nil || !s.client.routes() {
		response, err := s.callUnary(ctx, request.Kind, message)
		if err != nil {
			return nil, err
		}
		return []byte(response.GetJson()), nil
	}
	request.Machine, request.Argument = converted.GetMachine(), converted.GetArgument()
	outcome := s.client.loops.call(ctx, &request)
	if outcome.Err != nil {
		return nil, outcome.Err
	}
	return s.resultToJSON(ctx, &request, outcome.Result)
}

func (s *Space) resultToJSON(ctx context.Context, request *route.Request, result []byte) ([]byte, error) {
	// A nil result would ask for the argument.
	converted, err := s.convert(ctx, &sharddpb.ConvertRequest{Call: s.message(request), Result: append([]byte{}, result...)})
	if err != nil {
		return nil, route.Failed(request.Kind == route.Command, fmt.Errorf("%q ran, but %w", request.Operation, err))
	}
	return []byte(converted.GetResultJson()), nil
}

// convert asks any node that serves Convert. During an upgrade it may meet one that does not. For an
// argument it then returns nil, unless it knows of another that does.
func (s *Space) convert(ctx context.Context, request *sharddpb.ConvertRequest) (response *sharddpb.ConvertResponse, _ error) {
	_, err := s.client.run(ctx, unaryCall{attempt: func(ctx context.Context, p peer) (err error) {
		switch {
		case p.hello.GetConverts():
			response, err = sharddpb.NewDataClient(p.conn).Convert(ctx, request)
		case request.Result != nil || s.client.only == nil && s.client.directory.anyConverts():
			err = refusal.New(refusal.Unavailable, "node %q is too old to convert JSON", p.name())
		}
		return err
	}})
	return response, err
}

// checkJSON refuses text that a CallRequest cannot carry. The node applies the limit on arguments,
// since it is on their encoded form.
func checkJSON(arg []byte) error {
	const maxJSONBytes = base.MaxMessageBytes / 2
	if len(arg) > maxJSONBytes {
		return refusal.New(refusal.Invalid, "the argument is %d bytes of JSON, far over the limit of %d for an argument", len(arg), base.MaxValueBytes)
	}
	if err := strictjson.CheckEncoding(arg); err != nil {
		return refusal.New(refusal.Invalid, "the argument cannot be read: %v", err)
	}
	return nil
}

// routes reports whether the client can take a call to its shard's leader by itself.
func (c *Client) routes() bool {
	embedded := c.loops[0].local.Node != 0
	return c.only == nil && (embedded || !c.directory.behindForwardedPort())
}
