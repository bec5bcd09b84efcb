package web

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
)

// anyone is the rule of a route that needs no certificate.
const anyone certs.Role = 0

// rules says again who may have each route, with a request for it. A new route must be added.
var rules = map[string]struct {
	path  string
	needs certs.Role
}{
	"GET /healthz":                      {"/healthz", anyone},
	"GET /readyz":                       {"/readyz", anyone},
	"GET /metrics":                      {"/metrics", certs.Read},
	"GET /debug/pprof/{$}":              {"/debug/pprof/", certs.Admin},
	"GET /debug/pprof/{name}":           {"/debug/pprof/threadcreate", certs.Admin},
	"GET /{$}":                          {"/", certs.Read},
	"GET /dashboard/{file}":             {"/dashboard/main.js", certs.Read},
	"GET /v1/status":                    {"/v1/status", certs.Read},
	"GET /v1/nodes":                     {"/v1/nodes", certs.Read},
	"GET /v1/shards":                    {"/v1/shards", certs.Read},
	"GET /v1/shards/{shard}/replicas":   {"/v1/shards/2/replicas", certs.Read},
	"GET /v1/ops":                       {"/v1/ops", certs.Read},
	"GET /v1/messages":                  {"/v1/messages", certs.Read},
	"GET /v1/spaces/{space}/scan":       {"/v1/spaces/kv/scan", certs.Read},
	"POST /v1/spaces/{space}/scan/{op}": {"/v1/spaces/kv/scan/get", certs.Read},
	"GET /v1/barred":                    {"/v1/barred", certs.Read},
	"GET /v1/calls":                     {"/v1/calls", certs.Read},
	"GET /v1/spaces/{space}/changes":    {"/v1/spaces/kv/changes", certs.Read},
	"GET /v1/machines/{machine}":        {"/v1/machines/kv", certs.Read},
	"GET /v1/spaces/{space}/inspect":    {"/v1/spaces/kv/inspect?key=k", certs.Read},
	"GET /v1/spaces/{space}/export":     {"/v1/spaces/kv/export", certs.Read},
	"POST /v1/spaces/{space}/import":    {"/v1/spaces/kv/import", certs.Write},
	"GET /v1/openapi.json":              {"/v1/openapi.json", certs.Read},
	"POST /v1/transact":                 {"/v1/transact", certs.Write},
	"POST /v1/spaces/{space}/call/{op}": {"/v1/spaces/kv/call/get?key=k", certs.Read},
}

// services answers every call with err, or with an empty message.
type services struct {
	grpc.ClientConnInterface
	err error
}

func (s services) Invoke(context.Context, string, any, any, ...grpc.CallOption) error { return s.err }

// NewStream returns one that has a single empty response.
func (s services) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return new(shortStream), s.err
}

type shortStream struct {
	grpc.ClientStream
	read bool
}

func (*shortStream) SendMsg(any) error { return nil }
func (*shortStream) CloseSend() error  { return nil }

func (s *shortStream) RecvMsg(any) error {
	if s.read {
		return io.EOF
	}
	s.read = true
	return nil
}

var noMetrics = http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})

func alwaysReady(context.Context) error { return nil }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func issue(t *testing.T, ca string, role certs.Role) string {
	dir := t.TempDir()
	_, err := certs.Issue(dir, ca, certs.Request{
		Identity: certs.Identity{Name: "holder", Role: role}, Hosts: []string{"127.0.0.1"}, Expires: time.Now().Add(time.Hour),
	})
	check(t, err)
	return dir
}

// clientOf trusts the authority in ca, and shows the certificate in dir unless that is empty.
func clientOf(t *testing.T, ca, dir string) *http.Client {
	authority, err := os.ReadFile(filepath.Join(ca, "ca.crt"))
	check(t, err)
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(authority)
	if dir != "" {
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
		check(t, err)
		config.Certificates = []tls.Certificate{pair}
	}
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: config}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func TestEveryRouteKeepsToItsRule(t *testing.T) {
	ca, foreign := t.TempDir(), t.TempDir()
	check(t, errors.Join(certs.CreateAuthority(ca, time.Now().Add(time.Hour)), certs.CreateAuthority(foreign, time.Now().Add(time.Hour))))
	store, err := certs.Open(issue(t, ca, certs.Node))
	check(t, err)
	h := newHandler(Config{Services: services{}, Metrics: noMetrics, Ready: alwaysReady, Running: t.Context(), Certs: store})
	listener, err := Listen(t.Context(), "127.0.0.1:0")
	check(t, err)
	defer Serve(listener, h, store, slog.New(slog.DiscardHandler), func(err error) { t.Error(err) }).Stop(0)

	type caller struct {
		name   string
		role   certs.Role
		client *http.Client
	}
	callers := []caller{{"no certificate", 0, clientOf(t, ca, "")}, {"a foreign node", 0, clientOf(t, ca, issue(t, foreign, certs.Node))}}
	for role := certs.Read; role <= certs.Node; role++ {
		callers = append(callers, caller{role.String(), role, clientOf(t, ca, issue(t, ca, role))})
	}
	if len(h.routes()) != len(rules) {
		t.Errorf("there are %d routes and %d rules", len(h.routes()), len(rules))
	}
	for _, route := range h.routes() {
		rule, ok := rules[route.pattern]
		if !ok {
			t.Errorf("%s has no rule in this test", route.pattern)
			continue
		}
		method, _, _ := strings.Cut(route.pattern, " ")
		for _, caller := range callers {
			request, err := http.NewRequestWithContext(t.Context(), method, "https://"+listener.Addr().String()+rule.path, nil)
			check(t, err)
			if _, pattern := h.mux.Handler(request); pattern != route.pattern {
				t.Fatalf("%s leads to %q, not to %q", rule.path, pattern, route.pattern)
			}
			response, err := caller.client.Do(request)
			check(t, err)
			body, err := io.ReadAll(response.Body)
			check(t, errors.Join(err, response.Body.Close()))
			want := http.StatusOK
			switch {
			case caller.role >= rule.needs && route.pattern == "POST /v1/transact":
				want = http.StatusBadRequest // The request has no body.
			case caller.role >= rule.needs:
			case caller.role == 0:
				want = http.StatusUnauthorized
			default:
				want = http.StatusForbidden
			}
			if response.StatusCode != want {
				t.Errorf("%s with %s: got %d %.200s, want %d", route.pattern, caller.name, response.StatusCode, body, want)
			}
		}
	}
}

func TestARouteWithNoRuleServesNobody(t *testing.T) {
	h, w := newHandler(Config{}), httptest.NewRecorder()
	h.guarded(route{pattern: "GET /new", serve: h.alive})(w, httptest.NewRequest(http.MethodGet, "http://localhost/new", nil))
	if w.Code != http.StatusForbidden {
		t.Errorf("got %d, want 403", w.Code)
	}
}

func TestOtherSitesAndNamesAreRefused(t *testing.T) {
	h := newHandler(Config{Services: services{}, Metrics: noMetrics, Ready: alwaysReady, Running: t.Context(), Hosts: []string{"n1.test"}})
	for _, c := range []struct {
		host      string
		header    http.Header
		get, post bool
	}{
		{"127.0.0.1:7400", nil, true, true},
		{"[::1]:7400", nil, true, true},
		{"LOCALHOST", nil, true, true},
		{"N1.test.:7400", nil, true, true},
		{"other.test:7400", nil, false, false},
		{"localhost.other.test", http.Header{"Sec-Fetch-Site": {"same-origin"}}, false, false},
		{"n1.test", http.Header{"Sec-Fetch-Site": {"same-origin"}}, true, true},
		{"n1.test", http.Header{"Origin": {"http://n1.test"}}, true, true},
		{"n1.test", http.Header{"Origin": {"http://n1.test:8080"}}, false, false},
		{"n1.test", http.Header{"Origin": {"null"}}, false, false},
		{"n1.test", http.Header{"Sec-Fetch-Site": {"same-site"}}, false, false},
		// A link may be followed, and a form may not be sent.
		{"n1.test", http.Header{"Sec-Fetch-Site": {"cross-site"}, "Sec-Fetch-Dest": {"document"}}, true, false},
	} {
		for pattern, rule := range rules {
			method, _, _ := strings.Cut(pattern, " ")
			r, w := httptest.NewRequest(method, "http://"+c.host+rule.path, nil), httptest.NewRecorder()
			r.Header = c.header
			h.ServeHTTP(w, r)
			if allowed := w.Code != http.StatusForbidden; allowed != map[string]bool{"GET": c.get, "POST": c.post}[method] {
				t.Errorf("%s at %s with %v: got %d", pattern, c.host, c.header, w.Code)
			}
		}
	}
}

func TestFailuresSayWhetherAnythingWasApplied(t *testing.T) {
	const put = "/v1/spaces/kv/call/put?key=k"
	for _, c := range []struct {
		path, body string
		keys       []string
		err        error
		status     int
		kind       kind
		words      string
	}{
		{put, "1", nil, refusal.New(refusal.Uncertain, "lost"), 504, outcomeUnknown, "may have been applied"},
		{put, "1", nil, context.DeadlineExceeded, 504, outcomeUnknown, "may have been applied"},
		{put, "\uFEFF 1\r\n", nil, refusal.New(refusal.Unavailable, "no leader"), 503, notApplied, "no leader"},
		{put, "1", nil, refusal.New(refusal.Busy, "busy"), 429, notApplied, "busy"},
		{put, "hello", nil, nil, 400, notApplied, "not JSON"},
		{put, "\"\xff\"", nil, nil, 400, notApplied, "not UTF-8"},
		{put, strings.Repeat(" ", maxBodyBytes+1), nil, nil, 413, notApplied, "several keys"},
		{put, "1", []string{""}, nil, 400, notApplied, "Idempotency-Key"},
		{put, "1", []string{"a", "b"}, nil, 400, notApplied, "once"},
		{put, "1", []string{strings.Repeat("k", 257)}, nil, 400, notApplied, "1 to 256 bytes"},
		{put + "&b", "1", nil, nil, 400, notApplied, "%26"},
		{put + "&key=j", "1", nil, nil, 400, notApplied, "once"},
		{put + "&timeout=5", "1", nil, nil, 400, notApplied, "its unit"},
		{put + "&read=fast", "1", nil, nil, 400, notApplied, "no read mode"},
		{"/v1/spaces/kv/call/put", "1", nil, nil, 400, notApplied, "names no key"},
		{"/v1/status", "", nil, nil, 405, notApplied, "takes GET"},
		{"/v2", "", nil, nil, 404, notApplied, "no route"},
	} {
		r, w := httptest.NewRequest(http.MethodPost, "http://localhost"+c.path, strings.NewReader(c.body)), httptest.NewRecorder()
		r.Header["Idempotency-Key"] = c.keys
		h := newHandler(Config{Services: services{err: c.err}, Running: t.Context()})
		h.ServeHTTP(w, r)
		var got failure
		if err := json.Unmarshal(w.Body.Bytes(), &got); err != nil || w.Code != c.status || got.Kind != c.kind || !strings.Contains(got.Message, c.words) {
			t.Errorf("%s with %.20q: got %d %s, want %d %s with %q", c.path, c.body, w.Code, w.Body, c.status, c.kind, c.words)
		}
		if !h.bodies.TryAcquire(h.allBodiesBytes()) {
			t.Errorf("%s with %.20q kept some of the budget for bodies", c.path, c.body)
		}
	}
}
