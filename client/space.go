package client

import (
	"context"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/hook"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/strictjson"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// Space carries calls to the space of one name. It is a [machine.Caller] and a [machine.Scanner].
type Space struct {
	client *Client
	name   string
}

// SpaceInfo describes a space.
type SpaceInfo struct {
	// Name is what [Client.Space] takes.
	Name string
	// Machine is the name of the machine that serves it.
	Machine string
	// Hashed reports that its keys are in order of their hashes, not of their bytes.
	Hashed bool
}

// Call runs a command or a query, and returns its encoded result. It retries until ctx ends, which
// may be never. Once it has returned, the caller may reuse req.Argument. The result is part of a
// larger buffer, which stays in memory for as long as the result is kept.
func (s *Space) Call(ctx context.Context, req machine.Request) ([]byte, error) {
	request := route.RequestOf(s.name, req)
	if s.client.only != nil {
		message := &sharddpb.CallRequest{Argument: &sharddpb.CallRequest_Encoded{Encoded: req.Argument}}
		response, err := s.callUnary(ctx, &request, message)
		return response.GetEncoded(), err
	}
	outcome := s.client.loop.call(ctx, &request)
	return outcome.Result, outcome.Err
}

// CallJSON runs a command or a query for a caller that lacks the machine's Go types: a node turns
// the argument from JSON, and the result into it. arg may be empty.
//
// The node retries on the caller's behalf. If its answer is lost the error is ErrUnknownOutcome,
// since the client cannot tell whether op is a command.
func (s *Space) CallJSON(ctx context.Context, key, op string, arg []byte, opts ...machine.Option) ([]byte, error) {
	options, err := hook.OptionsOf(opts)
	if err != nil {
		return nil, route.Failed(false, err)
	}
	if err := checkJSON(arg); err != nil {
		return nil, route.Failed(false, err)
	}
	message := &sharddpb.CallRequest{}
	if len(arg) > 0 {
		message.Argument = &sharddpb.CallRequest_Json{Json: string(arg)}
	}
	request := route.Request{
		Space: s.name, Operation: op, Key: key, Read: route.ReadOf(machine.Consistency(options.Read)), IdempotencyKey: options.IdempotencyKey,
	}
	response, err := s.callUnary(ctx, &request, message)
	if err != nil {
		return nil, err
	}
	return []byte(response.GetJson()), nil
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

// callUnary sends request to one node. message holds the argument, in the form that the result is to have.
func (s *Space) callUnary(ctx context.Context, request *route.Request, message *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
	if err := request.Check(); err != nil {
		return nil, route.Failed(false, err)
	}
	message.Space, message.Machine, message.Operation = request.Space, request.Machine, request.Operation
	message.Key, message.Read, message.Local = []byte(request.Key), request.Read, s.client.only != nil
	message.IdempotencyKey = request.IdempotencyKey

	command := request.Kind == route.Command
	var response *sharddpb.CallResponse
	uncertain, err := s.client.run(ctx, errand{once: command, here: message.Local, attempt: func(ctx context.Context, p peer) (err error) {
		response, err = sharddpb.NewDataClient(p.conn).Call(ctx, message)
		return err
	}})
	if err != nil {
		return nil, route.Failed(uncertain && command, err)
	}
	if e := response.GetError(); e != nil {
		return nil, &hook.Failure{Machine: e.GetMachine(), Name: e.GetName(), Message: e.GetMessage(), Panicked: e.GetPanicked()}
	}
	return response, nil
}

// Info asks the cluster about the space.
func (s *Space) Info(ctx context.Context) (SpaceInfo, error) {
	space, err := s.describe(ctx)
	return SpaceInfo{Name: space.Name, Machine: space.Machine, Hashed: space.Hashed}, err
}

func (s *Space) describe(ctx context.Context) (base.Space, error) {
	request := route.Request{Kind: route.Describe, Space: s.name}
	if s.client.only == nil {
		outcome := s.client.loop.call(ctx, &request)
		return outcome.Space, outcome.Err
	}
	var shard base.Descriptor
	err := s.askOnlyNode(ctx, &request, func(ctx context.Context, data sharddpb.DataClient) (err error) {
		shard, err = locateOn(ctx, data, s.name, "")
		return err
	})
	return shard.Space, err
}
