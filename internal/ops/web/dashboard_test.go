//go:build browser

package web_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"testing"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/web"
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

// large stands in for a cluster of 10,000 shards, in which every name has markup.
type large struct{ grpc.ClientConnInterface }

func (large) Invoke(_ context.Context, _ string, _, response any, _ ...grpc.CallOption) error {
	names := []string{"n1", "n2", "n3", "n4", markup}
	switch r := response.(type) {
	case *sharddpb.StatusResponse:
		r.Cluster, r.ControllerLeader, r.Problems = markup, markup, []string{markup}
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
