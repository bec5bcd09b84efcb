package web_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd"
	"github.com/shardd/shardd/examples/bank"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/internal/testkit/proctest"
	sharddpb "github.com/shardd/shardd/proto"
)

// patience bounds a test's cluster and its browser, on a machine that may be very busy.
const patience = 3 * time.Minute

// TestMain lets the test's own program be the daemon, which saves linking another.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == "serve" {
		shardd.Main(notes, bank.Machine)
	}
	m.Run()
}

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// rig is a cluster of processes that serve HTTP, in which nothing moves by itself.
type rig struct {
	*proctest.Cluster
	ctx  context.Context
	urls []string
}

func startRig(t *testing.T, options proctest.Options) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	block := must(ports.Reserve(options.Nodes))(t)
	t.Cleanup(block.Release)
	options.Binary, options.Dir = must(os.Executable())(t), t.TempDir()
	r := &rig{Cluster: must(proctest.Start(ctx, options))(t), ctx: ctx}
	t.Cleanup(func() {
		if err := r.Close(); err != nil {
			t.Error(err)
		}
	})
	must(r, r.Finish(ctx)(r.Client.Admin().SetBalancer(ctx, &sharddpb.SetBalancerRequest{On: new(false)})))(t)
	r.KillAll()
	for i, n := range r.Nodes {
		n.Args = []string{"--http", block.Address(i)}
		r.urls = append(r.urls, "http://"+block.Address(i))
	}
	must(r, r.Restore(ctx))(t)
	must(r, r.Settle(ctx))(t)
	return r
}

func (r *rig) await(t *testing.T, what string, check func() error) {
	t.Helper()
	must(r, proctest.Await(r.ctx, what, check))(t)
}

// createSpace tries again, since a stall can make a node pass for dead, and then the request is refused.
func (r *rig) createSpace(t *testing.T, request *sharddpb.CreateSpaceRequest) {
	t.Helper()
	r.await(t, "the space to be made", func() error { return r.Finish(r.ctx)(r.Client.Admin().CreateSpace(r.ctx, request)) })
}

func (r *rig) split(t *testing.T, space, at string) {
	t.Helper()
	admin := r.Client.Admin()
	shard := must(admin.Shards(r.ctx, &sharddpb.ListShardsRequest{Space: space, Key: []byte(at)}))(t)[0]
	must(r, r.Finish(r.ctx)(admin.Split(r.ctx, &sharddpb.SplitRequest{Shard: shard.GetId(), At: []byte(at)})))(t)
}

// request is for a line such as "GET /v1/status". A route of the API gets far more time than it needs.
func (r *rig) request(t *testing.T, node int, line, body string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(r.ctx, method, r.urls[node]+path, strings.NewReader(body)))(t)
	request.Header.Set("Content-Type", "application/json")
	if strings.HasSuffix(request.URL.Path, "/import") || strings.HasSuffix(request.URL.Path, "/export") {
		request.Header.Set("Content-Type", "application/jsonl")
	} else if query := request.URL.Query(); strings.HasPrefix(path, "/v1/") {
		query.Set("timeout", "2m")
		request.URL.RawQuery = query.Encode()
	}
	request.Close = true // The node may be restarted before the next.
	return request
}

// reply is a response that has been read to its end.
type reply struct {
	*http.Response
	text string
}

func do(t *testing.T, request *http.Request) reply {
	t.Helper()
	response := must(http.DefaultClient.Do(request))(t)
	defer response.Body.Close()
	return reply{response, string(must(io.ReadAll(response.Body))(t))}
}

// want sends a request, and fails unless its reply has that status and each of the texts.
func (r *rig) want(t *testing.T, node int, line, body string, status int, texts ...string) reply {
	t.Helper()
	got := do(t, r.request(t, node, line, body))
	for _, text := range append(texts, "") {
		if got.StatusCode != status || !strings.Contains(got.text, text) {
			t.Fatalf("%.200s: got %d %.500s, want %d with %s", line, got.StatusCode, got.text, status, text)
		}
	}
	return got
}

func decode[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v: %.500s", err, text)
	}
	return value
}

func encode[T any](t *testing.T, value T) string { return string(must(json.Marshal(value))(t)) }
