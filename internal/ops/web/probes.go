package web

import (
	"context"
	"io"
	"net/http"
	"time"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// readyTimeout is how long a node may take to look at its own state, and still be ready.
const readyTimeout = 2 * time.Second

func (h *handler) alive(w http.ResponseWriter, _ *http.Request) error { return sayOK(w) }

// ready passes a member that is in touch with its cluster. Shards serve without the controller, so
// seeing most of the nodes is enough: or a load balancer would turn its outage into everyone's.
//
// Anyone may ask, so the reasons name nothing.
func (h *handler) ready(w http.ResponseWriter, r *http.Request) error {
	reader := certs.Caller{Identity: certs.Identity{Role: certs.Read}}
	ctx, cancel := context.WithTimeout(certs.WithCaller(r.Context(), reader), readyTimeout)
	defer cancel()
	status, err := h.admin.Status(ctx, &sharddpb.StatusRequest{Local: true})
	switch {
	case h.Running.Err() != nil:
		return refusal.New(refusal.Unavailable, "the node is shutting down")
	case refusal.Is(err, refusal.Uninitialised):
		return refusal.New(refusal.Uninitialised, "the node belongs to no cluster yet: run `shardctl init` if the cluster is not initialised")
	case refusal.Is(err, refusal.Unavailable):
		return refusal.New(refusal.Unavailable, "the node is halted for a recovery: if that was interrupted, run `shardctl recover` again")
	case err != nil:
		return refusal.New(refusal.Unavailable, "the node is too busy to answer")
	case status.GetControllerLeader() == "" && status.GetLiveNodes() <= status.GetNodes()/2:
		return refusal.New(refusal.Unavailable, "the node is in touch with neither the controller's leader nor a majority of the nodes: see `shardctl status`")
	}
	return sayOK(w)
}

func sayOK(w http.ResponseWriter) error {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, "ok\n")
	return nil
}

func (h *handler) metrics(w http.ResponseWriter, r *http.Request) error {
	h.Metrics.ServeHTTP(w, r)
	return nil
}
