package rpc

import (
	"context"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
	"github.com/shardd/shardd/shardctl"
)

// readRequest is a request that can ask for the node's own knowledge.
type readRequest interface{ GetLocal() bool }

// read answers a question about the layout: here if it is local, else at the controller's leader.
func read[Request readRequest, Response any](ctx context.Context, s *Server, request Request,
	question func(*shardctl.Controller) (*Response, *refusal.Error),
) (*Response, error) {
	return atController(ctx, s, request, request.GetLocal(), peer.Reading, func(c *shardctl.Controller, answer func(*Response, *refusal.Error)) {
		answer(question(c))
	})
}

// change starts an operation at the controller's leader.
func change[Request, Response any](ctx context.Context, s *Server, request Request,
	start func(*shardctl.Controller, Request, shardctl.Reply), respond func(*sharddpb.Operation) *Response,
) (*Response, error) {
	return atController(ctx, s, request, false, peer.Changing, func(c *shardctl.Controller, answer func(*Response, *refusal.Error)) {
		start(c, request, func(op *sharddpb.Operation, refused *refusal.Error) { answer(respond(op), refused) })
	})
}

// atController runs serve on the loop if the request is local or this node's controller is
// serving. Otherwise it forwards the call that ctx belongs to.
func atController[Request, Response any](ctx context.Context, s *Server, request Request, local bool, does peer.Effect,
	serve func(*shardctl.Controller, func(*Response, *refusal.Error)),
) (*Response, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	response, err := ask(ctx, backend.Loop, func(answer func(*Response, *refusal.Error)) {
		if controller := backend.Host.Controller(); local || controller.Serving() {
			serve(controller, answer)
		} else {
			answer(nil, notServing(controller, s.self))
		}
	})
	refused := refusal.From(err)
	switch {
	case err == nil:
		return response, nil
	case refused == nil && does == peer.Changing:
		return nil, refusal.New(refusal.Uncertain, "the controller did not answer in time: %v", err)
	case refused == nil || refused.GetCode() != refusal.NotLeader || !backend.mayForward(ctx, base.NodeID(refused.GetLeader())):
		return nil, err
	}
	timeout := backend.probeTimeout()
	if does == peer.Changing {
		timeout = backend.forwardTimeout()
	}
	return passOn[Response](ctx, backend.Peers, base.NodeID(refused.GetLeader()), timeout, does, request)
}

func notServing(controller *shardctl.Controller, self peer.Self) *refusal.Error {
	leader, _ := controller.Leader()
	if leader == 0 {
		return refusal.New(refusal.Unavailable, "node %s knows of no leader of the controller, which needs a majority of its voters: see `shardctl status`", self.Node.GetName())
	}
	refused := refusal.New(refusal.NotLeader, "the controller's leadership is changing hands: try again")
	refused.Leader = uint64(leader)
	return refused
}

// withMembers runs serve with a shard's replicas. It passes the call that ctx belongs to to the
// controller's leader, whose list is current, and makes do with this node's copy if that fails.
func withMembers[Request, Response any](ctx context.Context, b *Backend, group base.GroupID, request Request,
	serve func([]base.Member) (*Response, error),
) (*Response, error) {
	type view struct {
		members []base.Member
		leader  base.NodeID
		serving bool
	}
	known, err := look(ctx, b.Loop, func() (view, *refusal.Error) {
		controller := b.Host.Controller()
		v := view{serving: controller.Serving()}
		v.leader, _ = controller.Leader()
		if shard, gone, ok := controller.Shard(group); ok && !gone {
			v.members = shard.Config.Members()
		}
		return v, nil
	})
	if err != nil {
		return nil, err
	}
	if b.mayForward(ctx, known.leader) {
		response, err := passOn[Response](ctx, b.Peers, known.leader, b.forwardTimeout(), peer.Reading, request)
		if !refusal.Is(err, refusal.Unavailable) {
			return response, err
		}
	}
	switch {
	case len(known.members) > 0:
		return serve(known.members)
	case known.serving:
		return nil, refusal.New(refusal.NotFound, "there is no shard %d: `shardctl shards` lists them", group)
	default:
		return nil, refusal.New(refusal.Unavailable, "node %s does not know shard %d, and cannot ask the controller: see `shardctl status`", b.name(), group)
	}
}
