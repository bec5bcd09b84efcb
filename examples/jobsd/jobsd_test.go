package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/shardd/shardd/examples/queue"
	"github.com/shardd/shardd/examples/ratelimit"
	"github.com/shardd/shardd/machine/machinetest"
	"github.com/shardd/shardd/node"
)

var twoAnHour = ratelimit.Limit{Burst: 2, Every: 30 * time.Minute}

// start runs the service on a directory, and returns its URL.
func start(t *testing.T, data string) (url string, stop func()) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	config := node.Config{Name: "n1", Data: data, Listen: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler)}
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx, config, twoAnHour, listener); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return "http://" + listener.Addr().String(), stop
}

// send returns the answer's body, which must come with the status.
func send(t *testing.T, method, url, body, idempotencyKey string, status int) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Idempotency-Key", idempotencyKey)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != status {
		t.Fatalf("%s %s: got %s %q, %v; want status %d", method, url, response.Status, text, err, status)
	}
	return string(text)
}

func TestJobsAndLimitsOutliveARestart(t *testing.T) {
	data := t.TempDir()
	url, stop := start(t, data)
	pushed := send(t, "POST", url+"/queues/images", "cat.png", "order-17", http.StatusOK)
	stop()

	url, _ = start(t, data)
	if again := send(t, "POST", url+"/queues/images", "cat.png", "order-17", http.StatusOK); again != pushed {
		t.Errorf("a push gave %s, and its repeat %s", pushed, again)
	}
	send(t, "POST", url+"/queues/images", "dog.png", "", http.StatusTooManyRequests)
	var job queue.Job
	for attempt := 1; attempt <= 2; attempt++ { // the second pop waits for the first one's timeout
		text := send(t, "POST", url+"/queues/images/pop?timeout=100ms", "", "", http.StatusOK)
		if err := json.Unmarshal([]byte(text), &job); err != nil || job.Body != "cat.png" || job.Attempt != attempt {
			t.Fatalf("pop %d: got %s, %v", attempt, text, err)
		}
	}
	ack := fmt.Sprintf("%s/queues/images/jobs/%d?attempt=", url, job.ID)
	send(t, "DELETE", ack+"1", "", "", http.StatusConflict)
	send(t, "DELETE", ack+"2", "", "", http.StatusOK)
}

func TestRefusalsSayWhy(t *testing.T) {
	routes := service{machinetest.New(t, queue.Machine), machinetest.New(t, ratelimit.Machine), twoAnHour}.routes()
	late, cancel := context.WithDeadline(t.Context(), time.Time{})
	defer cancel()
	for _, c := range []struct {
		ctx                context.Context
		method, path, body string
		status             int
		says               string
	}{
		{t.Context(), "POST", "/queues/q", strings.Repeat("x", 1<<20), 422, "too large"},
		{t.Context(), "POST", "/queues/q", "\xff", 422, "not UTF-8"},
		{t.Context(), "POST", "/queues/" + strings.Repeat("q", 257), "", 400, "at most 256"},
		{t.Context(), "POST", "/queues/q/pop?timeout=30", "", 400, "with its unit"},
		{t.Context(), "POST", "/queues/q/pop?timeout=-1s", "", 422, "-1s is not from"},
		{t.Context(), "DELETE", "/queues/q/jobs/1", "", 400, "attempt"},
		{late, "POST", "/queues/q", "", 503, "not added"},
		{late, "POST", "/queues/q/pop", "", 204, ""},
	} {
		got := httptest.NewRecorder()
		routes.ServeHTTP(got, httptest.NewRequestWithContext(c.ctx, c.method, c.path, strings.NewReader(c.body)))
		if got.Code != c.status || !strings.Contains(got.Body.String(), c.says) {
			t.Errorf("%s %.40s: got %d %q, want %d %q", c.method, c.path, got.Code, got.Body, c.status, c.says)
		}
	}
}
