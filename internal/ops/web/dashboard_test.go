//go:build browser

package web_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/web"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/node"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	markup = `<img class=planted src=x>"'&amp;</td>`
	// unharmed holds if no markup became an element, and nothing came from another origin.
	unharmed = `!document.querySelector('.planted') && performance.getEntriesByType('resource').every((r) => r.name.startsWith(location.origin))`
)

func TestDashboardFollowsANode(t *testing.T) {
	ctx := t.Context()
	n := must(node.Start(ctx, node.Config{
		Name: "n1", Data: t.TempDir(), Listen: "127.0.0.1:0", HTTP: "127.0.0.1:0", Logger: slog.New(slog.DiscardHandler),
	}))(t)
	defer n.Close()
	b := browse(t, "http://"+n.HTTPAddress())
	b.awaitText("#notices", "shardctl init")

	admin := n.Client().Admin()
	must(admin.Init(ctx, client.InitOptions{Nodes: 1}))(t)
	b.awaitText("#spaces-note", "no spaces yet")
	must(admin.CreateSpace(ctx, &sharddpb.CreateSpaceRequest{Name: "kv", Replicas: 1, SplitAt: [][]byte{[]byte(markup), {0xff}}}))(t)
	b.awaitText("#spaces", "kv", "3 shards")
	b.awaitText("#operations", "create", "done in")
	b.awaitText("#busiest", markup, `\xff`)
	b.awaitText("#nodes", "n1", "active")
	// A notice that comes or goes moves the map from under the mouse.
	for b.eval(`location.hash.startsWith('#shard=')`) != "true" {
		b.click("canvas")
	}
	b.awaitText("#shard", markup, "leader", "Term", "Lag")
	b.await(unharmed)
	b.photograph("node")

	must(n, n.Close())(t)
	b.awaitText("#notices", "does not answer")
}

func TestDashboardShowsWhatMachinesDo(t *testing.T) {
	r := startRig(t, proctest.Options{Nodes: 3, ElectionTimeout: 500 * time.Millisecond, Supervised: true})
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "notes", Machine: "notes", Hash: 4, KeepChangesMs: keptMs})
	r.createSpace(t, &sharddpb.CreateSpaceRequest{Name: "accounts", Machine: "bank"})
	call := func(op, key, argument string, status int) {
		r.want(t, 0, "POST /v1/spaces/notes/call/"+op+"?key="+url.QueryEscape(key), argument, status)
	}
	must(r.Supervise(r.ctx, func() {
		crash := machine.Request{Operation: "crash", Key: markup, Argument: []byte("{}")}
		if _, err := r.Client.Space("notes").Call(r.ctx, crash); err == nil || !strings.Contains(err.Error(), "barred") {
			t.Fatalf("the call that crashes ended with %v", err)
		}
		must(r, r.Settle(r.ctx))(t)
	}))(t)
	b := browse(t, r.urls[0])
	b.awaitText("#barred", "crash", "notes/"+markup)
	b.awaitText("#messages", "No message is overdue")

	call("name", markup, encode(t, markup+"\u202e"), 200)
	call("write", markup, `{"number":1,"text":"tea","words":9007199254740993}`, 200)
	call("write", markup, `{"number":2,"text":"rice"}`, 200)
	call("write", markup, `{}`, 422)
	call("remind", markup, `3600000000000`, 200)
	call("send", markup, encode(t, letter{To: "refuses", Text: markup, Refused: 1}), 200)
	call("send", "\xff &", encode(t, letter{To: "dawdles", Waits: true}), 200)
	call("name", "\xff &", `"a binary key"`, 200)
	r.want(t, 0, "POST /v1/spaces/accounts/call/deposit?key=alice", "50", 200)
	b.awaitText("#messages", "failed", "the note is empty: "+markup, "overdue", `notes/\xff &`)
	b.await(`[...document.querySelectorAll('#calls tr')].some((row) => /write command\t[\d.]+\t[\d.]+\t.*\t[3-5]\t[12]$/.test(row.innerText))`)
	b.awaitText("#calls", "notes", "deposit")
	b.awaitText("#calls-note", "No calls yet: kv, lock")

	lookUp := func(space, key string) {
		for _, field := range [][2]string{{"#key-space", space}, {"#key-name", key}} {
			b.eval(`document.querySelector('` + field[0] + `').focus(); document.activeElement.select()`)
			b.send("Input.insertText", object{"text": field[1]})
		}
		b.send("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Enter", "text": "\r"})
	}
	lookUp(" notes ", markup)
	b.awaitText("#key", "Fields of "+markup, `"2": "rice"`, "9007199254740993", `\u{202e}`, "reminder, due", `set {"lines":{"2":"rice"}`)
	call("erase", markup, `1`, 200)
	b.awaitText("#key", `unset {"lines":{"1":null}}`)
	b.await(`[...document.querySelectorAll('#key li h3')].map((h) => h.innerText).join() === 'erase,write,write,name'`)
	call("read", markup, ``, 200)
	b.awaitText("#calls", " ms")
	b.photograph("machines")

	b.eval(`[...document.querySelectorAll('#messages a')].find((a) => a.innerText.includes('xff')).click()`)
	b.awaitText("#key", `Fields of \xff &`, "a binary key", "dawdle to notes/dawdles")
	for range 20 {
		call("name", "busy", encode(t, strings.Repeat("x", 512<<10)), 200)
	}
	lookUp("notes", "busy")
	b.awaitText("#key", "xxx…", "too many earlier changes")
	for b.eval(`document.querySelector('#key').innerText.includes('set {"title":"latest"}')`) != "true" {
		call("name", "busy", `"latest"`, 200) // The page follows from a moment that the test cannot see.
		time.Sleep(200 * time.Millisecond)
	}
	lookUp("accounts", "alice")
	b.awaitText("#key", "balance", "50", "--keep-changes")
	lookUp("accounts", "nobody")
	b.awaitText("#key", "The key has no fields")
	lookUp("nowhere", "k")
	b.awaitText("#key", `"nowhere"`)
	b.await(unharmed)
}

// large stands in for a cluster of 10,000 shards, in which every name has markup.
type large struct{ grpc.ClientConnInterface }

func (large) Invoke(_ context.Context, _ string, _, response any, _ ...grpc.CallOption) error {
	names := []string{"n1", "n2", "n3", "n4", markup}
	switch r := response.(type) {
	case *sharddpb.StatusResponse:
		r.Cluster, r.ControllerLeader, r.Problems = markup, markup, []string{markup}
		r.Notes = []string{`see "shardctl messages"`}
		r.Nodes, r.LiveNodes, r.Shards = 5, 5, 10_000
	case *sharddpb.ListNodesResponse:
		for _, name := range names {
			r.Nodes = append(r.Nodes, &sharddpb.NodeStatus{
				Node: &sharddpb.Node{Name: name, Zone: markup}, Live: true, State: "active", Replicas: 6000, Leaders: 2000,
			})
		}
	case *sharddpb.ListShardsResponse:
		random := rand.New(rand.NewPCG(1, 2))
		for i := range uint64(10_000) {
			r.Shards = append(r.Shards, &sharddpb.ShardStatus{
				Id: i + 2, Space: &sharddpb.Space{Name: markup}, Start: fmt.Appendf(nil, "%05d", i), End: fmt.Appendf(nil, "%05d", i+1),
				Leader: names[random.IntN(len(names))], Bytes: 32<<20 + random.Uint64N(200<<20),
				ReadsPerSecond: 50 * random.ExpFloat64(), HotKey: []byte(markup),
			})
		}
		r.Shards[5000].Leader = ""
	case *sharddpb.ListReplicasResponse:
		r.Replicas = []*sharddpb.ReplicaStatus{
			{Node: "n1", Role: "leader", Term: 7, Last: 900, Commit: 900, Applied: 900},
			{Node: markup, Role: "follower", Term: 7, Last: 600, Commit: 580, Applied: 579, Problem: markup},
		}
	case *sharddpb.ListCallStatsResponse:
		r.Stats, r.MissingNodes = []*sharddpb.CallStats{{Machine: markup, Operation: markup, Kind: "command", Calls: 123_456_789, Errors: 12, CallsPerSecond: 250_000}}, names[4:]
	case *sharddpb.ListBarsResponse:
		r.Bars = []*sharddpb.Bar{{Id: 1, Space: markup, Operation: markup, Key: []byte(markup), Node: markup, Cause: markup}}
	case *sharddpb.ListMessagesResponse:
		r.Messages, r.More = []*sharddpb.StuckMessage{{Id: markup, FromSpace: markup, ToSpace: markup, Operation: markup, Why: markup}}, true
	case *sharddpb.ListOperationsResponse:
		r.Operations = []*sharddpb.Operation{{Id: 1, Kind: "move", State: sharddpb.Operation_STATE_RUNNING, Plan: markup, Step: markup, StepsDone: 1, Steps: 4}}
	}
	return nil
}

func TestDashboardShowsTenThousandShards(t *testing.T) {
	server := httptest.NewServer(web.NewHandler(web.Config{Services: large{}, Running: t.Context()}))
	defer server.Close()
	b := browse(t, server.URL)
	b.awaitText("#spaces", markup, "10,000 shards", "1 with no leader")
	b.awaitText("#busiest", "5002", "no leader")
	b.awaitText("#operations", markup, "1 of 4")
	b.awaitText("#nodes", markup)
	b.awaitText("#problems", markup)
	b.awaitText("#calls", markup, "250K", "123,456,789")
	b.awaitText("#calls-note", markup, "left out")
	b.awaitText("#barred", markup)
	b.awaitText("#messages", markup, "There are more than 1")
	// The page's size does not grow with the shards, and the map is painted.
	b.await(`document.querySelectorAll('*').length < 1000`)
	b.await(`document.querySelector('canvas').getContext('2d').getImageData(0, 0, 400, 400).data.filter(Boolean).length > 300_000`)

	b.click("canvas")
	b.awaitText("#tip", "Shard 2", "00000 → 00001")
	b.awaitText("#shard", "Shard 2", markup, "321")
	b.await(`[...document.querySelectorAll('.scroll')].every((table) => table.scrollWidth <= table.clientWidth)`)
	b.photograph("large")
	b.eval(`document.querySelector('#filter').focus()`)
	b.send("Input.insertText", object{"text": " 10001 "})
	b.send("Input.dispatchKeyEvent", object{"type": "keyDown", "key": "Enter"})
	b.awaitText("#shard", "Shard 10001", "09999 → 10000")
	b.await(unharmed)
}

// limited stands in for that cluster as a limited certificate sees it.
type limited struct{ large }

func (l limited) Invoke(ctx context.Context, method string, request, response any, _ ...grpc.CallOption) error {
	if method == sharddpb.Admin_ListCallStats_FullMethodName {
		return refusal.New(refusal.Denied, "denied")
	}
	err := l.large.Invoke(ctx, method, request, response)
	if status, ok := response.(*sharddpb.StatusResponse); ok {
		status.Notes = nil
	}
	return err
}

func TestDashboardServesALimitedCertificate(t *testing.T) {
	server := httptest.NewServer(web.NewHandler(web.Config{Services: limited{}, Running: t.Context()}))
	defer server.Close()
	b := browse(t, server.URL)
	b.awaitText("#calls-note", "this certificate is limited")
	b.awaitText("#messages", markup)
	b.awaitText("#spaces", "10,000 shards")
}
