package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestProfiles(t *testing.T) {
	const gzipped = "\x1f\x8b"
	h := newHandler(Config{Running: t.Context()})
	for _, c := range []struct {
		path   string
		status int
		holds  string
	}{
		{"", 200, "goroutine\n"},
		{"heap", 200, gzipped},
		{"goroutine?debug=2", 200, "TestProfiles"},
		{"profile?seconds=1", 200, gzipped},
		{"profile?seconds=301", 400, "1 to 300"},
		{"trace?seconds=soon", 400, "1 to 300"},
		{"heap?gc=1", 200, gzipped},
		{"heap?seconds=5", 400, "no parameter"},
		{"profile?second=1&seconds=1", 400, "no parameter"},
		{"cpu", 404, "lists them"},
	} {
		w := httptest.NewRecorder()
		h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "http://localhost/debug/pprof/"+c.path, nil))
		if w.Code != c.status || !strings.Contains(w.Body.String(), c.holds) {
			t.Errorf("%s: got %d %.100q, want %d with %q", c.path, w.Code, w.Body, c.status, c.holds)
		}
	}
}
