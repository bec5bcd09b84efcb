package web

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// keyKeeper notes the idempotency key of the call that reaches it.
type keyKeeper struct {
	grpc.ClientConnInterface
	key string
}

func (k *keyKeeper) Invoke(_ context.Context, _ string, request, _ any, _ ...grpc.CallOption) error {
	k.key = request.(*sharddpb.CallRequest).GetIdempotencyKey()
	return nil
}

// post makes a call whose headers are each "Name: value".
func post(t *testing.T, to grpc.ClientConnInterface, query, body string, headers ...string) *httptest.ResponseRecorder {
	r := httptest.NewRequest(http.MethodPost, "http://localhost/v1/spaces/kv/call/put?key=k"+query, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	w := httptest.NewRecorder()
	newHandler(Config{Services: to, Running: t.Context()}).ServeHTTP(w, r)
	return w
}

func TestEverySpellingOfAnIdempotencyKeyIsTheSameKey(t *testing.T) {
	const key = `a"b\c`
	for _, headers := range [][]string{
		{`Idempotency-Key: a"b\c`},
		{`Idempotency-Key: "a\"b\\c"`},
		{`x-idempotency-key: a"b\c`},
		{`Idempotency-Key: a"b\c`, `Idempotency-Key: "a\"b\\c"`, `X-Idempotency-Key: a"b\c`},
	} {
		var node keyKeeper
		if w := post(t, &node, "", "1", headers...); w.Code != http.StatusOK || node.key != key {
			t.Errorf("%q: got %d %s with the key %q", headers, w.Code, w.Body, node.key)
		}
	}
}

func TestAHeaderThatWouldNotProtectACallIsRefused(t *testing.T) {
	for words, requests := range map[string][][]string{
		"1 to 256 bytes": {{`Idempotency-Key: ""`}, {`Idempotency-Key: " "`}, {`X-Idempotency-Key: `}},
		"once":           {{`Idempotency-Key: a`, `X-Idempotency-Key: b`}},
		"quotes":         {{`Idempotency-Key: "a`}, {`Idempotency-Key: "a", "b"`}, {`Idempotency-Key: "a\n"`}},
		"name it Idempotency-Key": {
			{`Idempotency_Key: a`}, {`IdempotencyKey: a`}, {`Idempotent-Key: a`}, {`X-Idempotency-Token: a`},
			{`Repeatability-Request-ID: a`},
		},
		"put_if": {{`If-Match: "7"`}, {`If-None-Match: *`}},
	} {
		for _, headers := range requests {
			w := post(t, services{}, "", "1", headers...)
			if w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), words) {
				t.Errorf("%q: got %d %s, want 400 with %q", headers, w.Code, w.Body, words)
			}
		}
	}
}

func TestA401SaysHowToAuthenticate(t *testing.T) {
	w := post(t, services{err: refusal.New(refusal.Unauthenticated, "no certificate")}, "", "1")
	if w.Code != http.StatusUnauthorized || w.Header().Get("WWW-Authenticate") == "" {
		t.Errorf("got %d with %v", w.Code, w.Header())
	}
}

func TestABadBodyOrTimeoutGetsItsCause(t *testing.T) {
	for _, c := range []struct{ query, body, words string }{
		{"", "[1,]", "trailing comma"},
		{"", "\xff\xfe1\x00", "UTF-16"},
		{"", `{"a":1,"a":2}`, "given twice"},
		{"&timeout=1M", "1", "ambiguous"},
		{"&timeout=1d", "1", "up to 10m"},
		{"&idempotency_key=a", "1", "header Idempotency-Key"},
	} {
		w := post(t, services{}, c.query, c.body)
		if w.Code != http.StatusBadRequest || !strings.Contains(w.Body.String(), c.words) {
			t.Errorf("%q with %q: got %d %s, want 400 with %q", c.query, c.body, w.Code, w.Body, c.words)
		}
	}
}
