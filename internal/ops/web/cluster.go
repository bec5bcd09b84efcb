package web

import (
	"context"
	"net/http"
	"strconv"
	"time"

	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// retryWait spaces the attempts at a question while the controller has no leader.
const retryWait = 100 * time.Millisecond

func (h *handler) status(w http.ResponseWriter, r *http.Request) error {
	return answer(h, w, r, nil, func(ctx context.Context, _ params, local bool) (view.Status, error) {
		status, err := h.admin.Status(ctx, &sharddpb.StatusRequest{Local: local})
		return view.OfStatus(status), err
	})
}

func (h *handler) nodes(w http.ResponseWriter, r *http.Request) error {
	return answer(h, w, r, nil, func(ctx context.Context, _ params, local bool) ([]view.Node, error) {
		list, err := h.admin.ListNodes(ctx, &sharddpb.ListNodesRequest{Local: local})
		return view.List(list.GetNodes(), view.OfNode), err
	})
}

func (h *handler) shards(w http.ResponseWriter, r *http.Request) error {
	return answer(h, w, r, []string{"space", "key"}, func(ctx context.Context, p params, local bool) ([]view.Shard, error) {
		request := &sharddpb.ListShardsRequest{Local: local, Space: p.Get("space")}
		if err := checkName("a space", request.GetSpace()); err != nil {
			return nil, err
		}
		if p.Has("key") {
			if request.GetSpace() == "" {
				return nil, invalid("a key needs its space: /v1/shards?space=SPACE&key=KEY")
			}
			request.Key = []byte(p.Get("key"))
		}
		list, err := h.admin.ListShards(ctx, request)
		return view.List(list.GetShards(), view.OfShard), err
	})
}

func (h *handler) replicas(w http.ResponseWriter, r *http.Request) error {
	shard, err := strconv.ParseUint(r.PathValue("shard"), 10, 64)
	if err != nil {
		return invalid("%.32q is not a shard's ID: /v1/shards lists them", r.PathValue("shard"))
	}
	return answer(h, w, r, nil, func(ctx context.Context, _ params, local bool) ([]view.Replica, error) {
		list, err := h.admin.ListReplicas(ctx, &sharddpb.ListReplicasRequest{Local: local, Shard: shard})
		return view.List(list.GetReplicas(), view.OfReplica), err
	})
}

func (h *handler) operations(w http.ResponseWriter, r *http.Request) error {
	return answer(h, w, r, nil, func(ctx context.Context, _ params, local bool) ([]view.Operation, error) {
		list, err := h.admin.ListOperations(ctx, &sharddpb.ListOperationsRequest{Local: local})
		return view.List(list.GetOperations(), view.OfOperation), err
	})
}

// answer serves a question that the node can also answer from its own knowledge, if it is asked to with local.
func answer[View any](h *handler, w http.ResponseWriter, r *http.Request, known []string,
	ask func(ctx context.Context, p params, local bool) (View, error),
) error {
	p, err := parseParams(r, append(known, "local")...)
	if err != nil {
		return err
	}
	local, err := p.flag("local")
	if err != nil {
		return err
	}
	return persist(h, w, r, p, func(ctx context.Context) (View, error) { return ask(ctx, p, local) })
}

// persist replies with what ask returns. Like shardctl, it asks again through an election.
func persist[View any](h *handler, w http.ResponseWriter, r *http.Request, p params, ask func(context.Context) (View, error)) error {
	ctx, cancel := p.begin(w, r)
	defer cancel()
	var cause error = refusal.New(refusal.Unavailable, "the node did not answer within %v: allow longer with timeout=", p.timeout)
	for {
		v, err := ask(ctx)
		switch {
		case err == nil:
			reply(w, http.StatusOK, v)
			return nil
		case refusal.Is(err, refusal.Unavailable), refusal.Is(err, refusal.NotLeader):
			cause = err
		case refusal.From(err) != nil:
			return err
		}
		select {
		case <-time.After(retryWait):
		case <-ctx.Done():
			return cause
		case <-h.Running.Done():
			return cause
		}
	}
}
