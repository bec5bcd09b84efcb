package rpc

import (
	"context"
	"errors"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// maxListedMessages bounds a list of messages, and maxListedBytes does if their keys are long.
const (
	maxListedMessages = 1000
	maxListedBytes    = base.MaxMessageBytes / 2
)

// ListMessages looks in every space, since a failed message may be kept at either of its ends.
func (s adminService) ListMessages(ctx context.Context, request *sharddpb.ListMessagesRequest) (*sharddpb.ListMessagesResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout(ctx))
	defer cancel()
	spaces, err := look(ctx, backend.Loop, func() ([]base.Space, *refusal.Error) { return backend.Host.Controller().SpacesWithMessages() })
	if err != nil {
		return nil, err
	}
	response := new(sharddpb.ListMessagesResponse)
	for _, space := range spaces {
		if err := backend.listMessages(ctx, space, request.GetSpace(), response); err != nil && !refusal.Is(err, refusal.NotFound) {
			return nil, err
		}
	}
	// Messages can outlive the space that they were for, so an unknown name is no fault if it has matched some.
	if only := request.GetSpace(); only != "" && len(response.GetMessages()) == 0 && !slices.ContainsFunc(spaces, func(s base.Space) bool { return s.Name == only }) {
		_, err = backend.locate(ctx, &sharddpb.LocateRequest{Space: only})
	}
	return response, err
}

func (b *Backend) listMessages(ctx context.Context, space base.Space, only string, response *sharddpb.ListMessagesResponse) error {
	request := route.Request{
		Kind: route.Page, Space: space.Name, SpaceID: space.ID, Operation: wire.OpMessages, Argument: []byte(only), Scan: new(route.Scan),
	}
	for bytes := response.SizeVT(); !request.Scan.Done && !response.GetMore(); {
		if outcome := b.callAsNode(ctx, request); outcome.Err != nil {
			_, err := failedCall(outcome.Err)
			return err
		}
		for _, row := range request.Scan.Rows {
			bytes += len(row.Result)
			if len(response.GetMessages()) == maxListedMessages || bytes > maxListedBytes {
				response.More = true
				break
			}
			message := new(sharddpb.StuckMessage)
			if err := message.UnmarshalVT(row.Result); err != nil {
				return err
			}
			message.Why = text(message.GetWhy())
			response.Messages = append(response.Messages, message)
		}
	}
	return nil
}

func (s adminService) SettleMessage(ctx context.Context, request *sharddpb.SettleMessageRequest) (*sharddpb.SettleMessageResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout(ctx))
	defer cancel()
	unknown := refusal.New(refusal.NotFound, "there is no message %.128q: it may have been delivered or settled, and `shardctl messages` lists the rest", request.GetId())
	id, ok := wire.ParseMessageID(request.GetId())
	if !ok {
		return nil, notAMessageID(request.GetId())
	}
	spaces, err := look(ctx, backend.Loop, func() ([]base.Space, *refusal.Error) { return backend.Host.Controller().SpacesWithMessages() })
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(spaces, func(s base.Space) bool { return s.ID == id.At.Space })
	if i < 0 {
		return nil, unknown
	}
	call := route.Request{
		Space: spaces[i].Name, SpaceID: id.At.Space, Key: id.At.Key,
		Operation: wire.OpRetry, Argument: wire.Encode(&pb.Errand{Numbers: []uint64{uint64(id.Number)}, ToSpace: request.GetToSpace()}),
	}
	if request.GetDiscard() {
		call.Operation = wire.OpDiscard
	}
	err = backend.callAsNode(ctx, call).Err
	if _, absent := errors.AsType[*calling.Failure](err); absent {
		return nil, unknown
	} else if err != nil {
		_, err = failedCall(err)
	}
	return new(sharddpb.SettleMessageResponse), err
}

func notAMessageID(text string) error {
	return refusal.New(refusal.Invalid, "%.128q is not a message's ID: `shardctl messages` shows them", text)
}

// callAsNode makes a call through the host's own router.
func (b *Backend) callAsNode(ctx context.Context, request route.Request) route.Outcome {
	finished := make(chan struct{})
	call := &route.Call{Request: request, Notify: func() { close(finished) }}
	b.Loop.Post(func() { b.Host.Calls().Start(call) })
	select {
	case <-finished:
		return call.Outcome
	case <-ctx.Done():
	}
	// A node that is stopping flushes no more, so the call's end is not waited for.
	obstacle := make(chan error, 1)
	b.Loop.Post(func() {
		obstacle <- b.Host.Obstacle(call)
		b.Host.Calls().Abandon(call, ctx.Err())
	})
	return route.Outcome{Err: route.Failed(request.Kind == route.Command, errors.Join(ctx.Err(), <-obstacle))}
}
