package web

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/certs"
)

// openToLimited says again which routes a limited certificate may have. Any other must refuse it.
var openToLimited = []string{
	"GET /healthz", "GET /readyz", "GET /{$}", "GET /dashboard/{file}",
	"GET /v1/status", "GET /v1/nodes", "GET /v1/shards", "GET /v1/shards/{shard}/replicas", "GET /v1/ops", "GET /v1/messages",
	"POST /v1/transact", "POST /v1/spaces/{space}/call/{op}",
	"GET /v1/spaces/{space}/scan", "POST /v1/spaces/{space}/scan/{op}", "GET /v1/spaces/{space}/changes", "GET /v1/barred", "GET /v1/openapi.json",
	"GET /v1/machines/{machine}", "GET /v1/spaces/{space}/inspect", "GET /v1/spaces/{space}/export", "POST /v1/spaces/{space}/import",
}

func TestEveryRouteWithALimitedCertificate(t *testing.T) {
	ca := t.TempDir()
	check(t, certs.CreateAuthority(ca, time.Now().Add(time.Hour)))
	store, err := certs.Open(issue(t, ca, certs.Node))
	check(t, err)
	h := newHandler(Config{Services: services{}, Metrics: noMetrics, Running: t.Context(), Certs: store})

	// The paths in rules are about the space kv.
	for _, space := range []string{"kv", "other"} {
		dir, holder := t.TempDir(), certs.Identity{Name: "tenant", Spaces: map[string]certs.Role{space: certs.Admin}}
		_, err := certs.Issue(dir, ca, certs.Request{Identity: holder, Expires: time.Now().Add(time.Hour)})
		check(t, err)
		pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
		check(t, err)
		for _, route := range h.routes() {
			method, _, _ := strings.Cut(route.pattern, " ")
			r, w := httptest.NewRequest(method, "https://localhost"+rules[route.pattern].path, nil), httptest.NewRecorder()
			r.TLS.PeerCertificates = []*x509.Certificate{pair.Leaf}
			// Only the guard is on trial here.
			route.serve = h.alive
			mux := http.NewServeMux()
			mux.Handle(route.pattern, h.guarded(route))
			mux.ServeHTTP(w, r)
			want := http.StatusForbidden
			if slices.Contains(openToLimited, route.pattern) && (space == "kv" || !strings.Contains(route.pattern, "{space}")) {
				want = http.StatusOK
			}
			if w.Code != want {
				t.Errorf("%s, limited to %s: got %d %s, want %d", route.pattern, space, w.Code, w.Body, want)
			}
		}
	}
}
