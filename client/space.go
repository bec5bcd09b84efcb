package client

import (
	"context"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

// Space carries calls to the space of one name. It is a [machine.Caller], a [machine.Scanner] and a [machine.Feed].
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
		if err := request.Check(); err != nil {
			return nil, route.Failed(false, err)
		}
		message := s.message(&request)
		message.Argument = &sharddpb.CallRequest_Encoded{Encoded: req.Argument}
		response, err := s.callUnary(ctx, request.Kind, message)
		return response.GetEncoded(), err
	}
	outcome := s.client.loops.call(ctx, &request)
	return outcome.Result, outcome.Err
}

// message returns request as a unary call, with no argument yet.
func (s *Space) message(request *route.Request) *sharddpb.CallRequest {
	return &sharddpb.CallRequest{
		Space: request.Space, Machine: request.Machine, Operation: request.Operation, Key: []byte(request.Key),
		Read: request.Read, Local: s.client.only != nil, IdempotencyKey: request.IdempotencyKey,
	}
}

// callUnary leaves a call to one node. message holds the argument, in the form that the result is to have.
func (s *Space) callUnary(ctx context.Context, kind route.Kind, message *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
	command := kind == route.Command
	var response *sharddpb.CallResponse
	var held holdback
	uncertain, err := s.client.run(ctx, unaryCall{once: command, here: message.Local, attempt: func(ctx context.Context, p peer) (err error) {
		if err := held.admit(p.name()); err != nil {
			return err
		}
		response, err = sharddpb.NewDataClient(p.conn).Call(ctx, message)
		held.note(p.name(), err)
		return err
	}})
	if err != nil {
		return nil, route.Failed(uncertain && command, err)
	}
	if e := response.GetError(); e != nil {
		return nil, &calling.Failure{Machine: e.GetMachine(), Name: e.GetName(), Message: e.GetMessage(), Panicked: e.GetPanicked()}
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
		outcome := s.client.loops.call(ctx, &request)
		return outcome.Space, outcome.Err
	}
	var shard base.Descriptor
	err := s.askOnlyNode(ctx, &request, func(ctx context.Context, data sharddpb.DataClient) (err error) {
		shard, err = locateOn(ctx, data, s.name, "")
		return err
	})
	return shard.Space, err
}
