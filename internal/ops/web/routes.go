package web

import (
	"context"
	"net/http"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// Config describes the node whose routes a handler serves.
type Config struct {
	// Services reaches the node's Data and Admin services.
	Services grpc.ClientConnInterface
	Metrics  http.Handler
	// Ready returns why the node should not be sent clients, in words that anyone may see, or nil.
	Ready func(context.Context) error
	// Running ends when the node begins to stop.
	Running context.Context
	// Certs is nil without TLS, and then every caller has every role.
	Certs *certs.Store
	// Hosts are the names by which the node may be asked for without TLS. IP addresses and
	// localhost need not be listed.
	Hosts []string
	// Memory bounds the bodies that are being read or served.
	Memory memory.Shares
}

// allBodiesBytes has room for the largest body, however small the node's budget.
func (c Config) allBodiesBytes() int64 { return int64(max(c.Memory.OrAmple().Bodies, maxBodyBytes)) }

// handler serves one node's routes.
type handler struct {
	Config
	admin   sharddpb.AdminClient
	data    sharddpb.DataClient
	mux     *http.ServeMux
	origins *http.CrossOriginProtection
	// bodies bounds the bytes of all the arguments that are in memory.
	bodies *semaphore.Weighted
}

// route is a pattern of http.ServeMux and the rule for it: either it is open, or it needs a role.
// One with neither is refused to everyone.
type route struct {
	pattern string
	open    bool
	needs   certs.Role
	// limited lets in a certificate that is limited to some spaces. Such a route must show nothing about spaces but what
	// Services tell the caller, since it is they that keep to the limit.
	limited bool
	// serve returns an error only if it has written nothing.
	serve func(http.ResponseWriter, *http.Request) error
}

func (h *handler) routes() []route {
	return []route{
		{pattern: "GET /healthz", open: true, serve: h.alive},
		{pattern: "GET /readyz", open: true, serve: h.ready},
		{pattern: "GET /metrics", needs: certs.Read, serve: h.metrics},
		{pattern: "GET /debug/pprof/{$}", needs: certs.Admin, serve: h.profiles},
		{pattern: "GET /debug/pprof/{name}", needs: certs.Admin, serve: h.profile},

		{pattern: "GET /{$}", needs: certs.Read, limited: true, serve: h.page},
		{pattern: "GET /dashboard/{file}", needs: certs.Read, limited: true, serve: h.asset},

		{pattern: "GET /v1/openapi.json", needs: certs.Read, limited: true, serve: h.openAPI},
		{pattern: "GET /v1/status", needs: certs.Read, limited: true, serve: h.status},
		{pattern: "GET /v1/nodes", needs: certs.Read, limited: true, serve: h.nodes},
		{pattern: "GET /v1/shards", needs: certs.Read, limited: true, serve: h.shards},
		{pattern: "GET /v1/shards/{shard}/replicas", needs: certs.Read, limited: true, serve: h.replicas},
		{pattern: "GET /v1/ops", needs: certs.Read, limited: true, serve: h.operations},
		{pattern: "GET /v1/messages", needs: certs.Read, limited: true, serve: h.messages},
		{pattern: "GET /v1/barred", needs: certs.Read, limited: true, serve: h.barred},
		// A machine's figures add up all its spaces.
		{pattern: "GET /v1/calls", needs: certs.Read, serve: h.callStats},
		{pattern: "GET /v1/machines/{machine}", needs: certs.Read, limited: true, serve: h.describe},
		{pattern: "GET /v1/spaces/{space}/inspect", needs: certs.Read, limited: true, serve: h.inspect},
		{pattern: "GET /v1/spaces/{space}/export", needs: certs.Read, limited: true, serve: h.export},
		{pattern: "POST /v1/spaces/{space}/import", needs: certs.Write, limited: true, serve: h.importLines},
		// The Data service knows which operations are commands, and refuses those to a reader.
		{pattern: "POST /v1/spaces/{space}/call/{op}", needs: certs.Read, limited: true, serve: h.call},
		{pattern: "GET /v1/spaces/{space}/scan", needs: certs.Read, limited: true, serve: h.scan},
		{pattern: "POST /v1/spaces/{space}/scan/{op}", needs: certs.Read, limited: true, serve: h.scan},
		{pattern: "GET /v1/spaces/{space}/changes", needs: certs.Read, limited: true, serve: h.changes},
		{pattern: "POST /v1/transact", needs: certs.Write, limited: true, serve: h.transact},
	}
}

// NewHandler returns the handler of all a node's routes.
func NewHandler(config Config) http.Handler { return newHandler(config) }

func newHandler(config Config) *handler {
	h := &handler{
		Config: config,
		admin:  sharddpb.NewAdminClient(config.Services), data: sharddpb.NewDataClient(config.Services),
		mux: http.NewServeMux(), origins: http.NewCrossOriginProtection(), bodies: semaphore.NewWeighted(config.allBodiesBytes()),
	}
	for _, route := range h.routes() {
		h.mux.Handle(route.pattern, h.guarded(route))
	}
	h.mux.Handle(anyPath, h.guarded(route{pattern: anyPath, needs: certs.Read, limited: true, serve: h.noRoute}))
	return h
}

// anyPath is the pattern that takes what no route does, so that its error is JSON like the others.
const anyPath = "/"

func (h *handler) noRoute(w http.ResponseWriter, r *http.Request) error {
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		other := *r
		other.Method = method
		if _, pattern := h.mux.Handler(&other); pattern != anyPath && pattern != "" {
			w.Header().Set("Allow", method)
			return refuse(http.StatusMethodNotAllowed, refusal.Invalid, "this route takes %[1]s, not %.16[2]s: with curl, add -X %[1]s", method, r.Method)
		}
	}
	return refusal.New(refusal.NotFound, "there is no route %.256q: a call is POST /v1/spaces/SPACE/call/OPERATION?key=KEY, and the dashboard is at /", r.URL.Path)
}
