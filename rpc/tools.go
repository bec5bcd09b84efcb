package rpc

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/describe"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

// This is Describe, and what the methods that show and move a space's data share.

func (s dataService) Describe(ctx context.Context, request *sharddpb.DescribeRequest) (*sharddpb.DescribeResponse, error) {
	backend, err := s.member()
	if err != nil {
		return nil, err
	}
	name := request.GetMachine()
	if m := backend.Machines[name]; m != nil {
		described, err := json.Marshal(describe.Of(m))
		return &sharddpb.DescribeResponse{Json: string(described)}, err
	}
	known := map[string]bool{}
	for _, node := range backend.Peers.Nodes() {
		for _, has := range node.GetMachines() {
			known[has] = true
		}
	}
	if !known[name] {
		return nil, refusal.New(refusal.NotFound, "no node has a machine %.128q, only %s", name, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
	}
	return passToBuildWith[sharddpb.DescribeResponse](ctx, backend, name, peer.Reading, request)
}

// passToBuildWith passes a request on to a node that has a machine which this one lacks.
func passToBuildWith[Response, Request any](ctx context.Context, b *Backend, machine string, does peer.Effect, request Request) (*Response, error) {
	for _, node := range b.Peers.Nodes() {
		if id := base.NodeID(node.GetId()); slices.Contains(node.GetMachines(), machine) && b.mayForward(ctx, id) && b.Peers.Connected(id) {
			return passOn[Response](ctx, b.Peers, id, callTimeout(ctx), does, request)
		}
	}
	return nil, refusal.New(refusal.Unavailable, "node %s was built without machine %q, and reaches no node that has it", b.name(), machine)
}

// keyedSpace looks up a space whose keys can be read and written one by one. Its machine is nil if this build lacks it.
func (b *Backend) keyedSpace(ctx context.Context, name string, key []byte) (base.Space, *definition.Machine, error) {
	route, err := b.route(ctx, &sharddpb.CallRequest{Space: name, Key: key})
	if err != nil {
		return base.Space{}, nil, err
	}
	space := wire.SpaceOf(route.GetShard().GetSpace())
	if space.FSM {
		return space, nil, refusal.New(refusal.Invalid,
			"space %q is served by an FSM, which keeps its own state and has no fields: call its query, or use backup and restore", space.Name)
	}
	return space, b.Machines[space.Machine], nil
}

// requireV2 refuses what a cluster cannot do at version 1.
func (b *Backend) requireV2(ctx context.Context, what string) error {
	_, err := look(ctx, b.Loop, func() (none struct{}, _ *refusal.Error) {
		switch c := b.Host.Controller(); {
		case c.ClusterVersion() >= base.ClusterV2:
			return none, nil
		case c.Directory().Complete:
			return none, refusal.NeedsV2(what)
		default:
			return none, refusal.New(refusal.Unavailable, "node %s has yet to hear the cluster's version", b.name())
		}
	})
	return err
}

// spend takes a request's share of the budget for calls, and gives it its deadline. The caller must call done.
func (s *Server) spend(ctx context.Context, bytes int) (_ context.Context, done func(), _ error) {
	weight := s.weigh(bytes)
	if !s.callBudget.TryAcquire(weight) {
		return nil, nil, s.tooManyCalls()
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout(ctx))
	return ctx, func() {
		cancel()
		s.callBudget.Release(weight)
	}, nil
}
