package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/shardd/shardd/machine/lock"
	"github.com/shardd/shardd/machine/machinetest"
)

type service struct {
	*testing.T
	*store
}

func start(t *testing.T, dir string) service {
	s, err := openStore(dir)
	if err != nil {
		t.Fatal(err)
	}
	return service{t, s}
}

func (s service) expect(status int, method, path, token string, body io.Reader) string {
	s.Helper()
	r, w := httptest.NewRequest(method, path, body), httptest.NewRecorder()
	if token != "" {
		r.Header.Set(tokenHeader, token)
	}
	if routes(s.store).ServeHTTP(w, r); w.Code != status {
		s.Errorf("%s %s with token %q: got %d %q, want %d", method, path, token, w.Code, w.Body, status)
	}
	return w.Body.String()
}

func (s service) put(status int, token, text string) {
	s.Helper()
	s.expect(status, http.MethodPut, "/report", token, strings.NewReader(text))
}

func (s service) holds(want string) {
	s.Helper()
	if got := s.expect(http.StatusOK, http.MethodGet, "/report", "", nil); got != want {
		s.Errorf("the file holds %q, want %q", got, want)
	}
	if left, err := os.ReadDir(s.staging); err != nil || len(left) > 0 {
		s.Errorf("uploads left behind: %v, %v", left, err)
	}
}

func TestAHolderThatWasPausedPastItsTTLIsRefused(t *testing.T) {
	const ttl = 10 * time.Second
	space, dir := machinetest.New(t, lock.Machine), t.TempDir()
	acquire := func() string {
		token, err := lock.NewLocks(space).TryAcquire(t.Context(), "report", ttl)
		if err != nil {
			t.Fatal(err)
		}
		return fmt.Sprint(token)
	}
	s := start(t, dir)
	paused := acquire()
	s.put(http.StatusOK, paused, "draft")
	s.put(http.StatusOK, paused, "second draft")

	space.Advance(ttl + time.Second)
	next := acquire()
	// The next holder's read is enough, or its write could undo one that it never saw.
	s.expect(http.StatusOK, http.MethodGet, "/report", next, nil)
	s.put(http.StatusConflict, paused, "late")
	s.holds("second draft")
	s.put(http.StatusOK, next, "final")

	s = start(t, dir)
	s.put(http.StatusConflict, paused, "late")
	s.expect(http.StatusConflict, http.MethodGet, "/report", paused, nil)
	s.holds("final")
	s.expect(http.StatusOK, http.MethodPut, "/other", paused, nil)
}

func TestAnUploadThatIsOvertakenIsRefused(t *testing.T) {
	s := start(t, t.TempDir())
	body, upload := io.Pipe()
	go func() {
		_, err := io.WriteString(upload, "slow")
		s.put(http.StatusOK, "2", "quick")
		upload.CloseWithError(err)
	}()
	s.expect(http.StatusConflict, http.MethodPut, "/report", "1", body)
	s.holds("quick")
}

func TestABadRequestChangesNothing(t *testing.T) {
	s := start(t, t.TempDir())
	s.put(http.StatusOK, "5", "kept")
	for _, token := range []string{"", "0", "-1", "six", "99999999999999999999"} {
		s.put(http.StatusBadRequest, token, "lost")
	}
	for _, path := range []string{"/", "/a/b", "/..%2Ftokens%2Freport", "/.hidden", "/" + strings.Repeat("a", 201)} {
		s.expect(http.StatusBadRequest, http.MethodPut, path, "6", nil)
	}
	s.expect(http.StatusBadRequest, http.MethodGet, "/report", "six", nil)
	s.expect(http.StatusNotFound, http.MethodGet, "/missing", "", nil)
	s.expect(http.StatusInternalServerError, http.MethodPut, "/report", "6", iotest.ErrReader(io.ErrUnexpectedEOF))
	s.holds("kept")

	// A damaged token is not taken for none.
	if err := os.WriteFile(filepath.Join(s.tokens, "report"), nil, 0o600); err != nil {
		t.Fatal(err)
	}
	s.put(http.StatusInternalServerError, "1", "lost")
	s.holds("kept")
}
