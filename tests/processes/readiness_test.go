package processes

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/internal/testkit/proctest"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

// probedRig is a cluster whose nodes serve HTTP from their next start.
type probedRig struct {
	*rig
	http map[*proctest.Node]string
}

func TestReadinessGatesARestart(t *testing.T) {
	const electionTimeout = 500 * time.Millisecond
	r := probedRig{startRig(t, faultd, 3, electionTimeout), map[*proctest.Node]string{}}
	block, err := ports.Reserve(len(r.Nodes))
	r.must(err)
	defer block.Release()
	for i, n := range r.Nodes {
		r.http[n] = block.Address(i)
		n.Args = []string{"--http", r.http[n], "--http-hosts", "shardd.team, shardd.team.svc"}
	}
	r.finish(r.admin.SetBalancer(r.ctx, &sharddpb.SetBalancerRequest{On: new(false)}))
	r.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv", Replicas: 3})
	r.must(r.Settle(r.ctx))

	t.Log("the whole cluster starts cold")
	commit := r.write()
	r.KillAll()
	r.must(r.Restore(r.ctx))
	for _, n := range r.Nodes {
		r.awaitReady(n, commit)
	}
	for host, refused := range map[string]bool{"shardd.team:7400": false, "Shardd.team.svc.": false, "other.test": true} {
		if got := r.probe(r.Nodes[0], host); strings.Contains(got, "--http-hosts") != refused {
			t.Errorf("under the name %s the node says %s", host, got)
		}
	}

	t.Log("a node comes back in touch with the cluster, but does not hear its shard's leader")
	n := r.bystander(r.shard("kv", ""))
	n.Kill()
	commit = r.write()
	r.Node(r.shard("kv", "").GetLeader()).Cut(n)
	r.must(n.Start(r.ctx))
	r.await("the node to say that it is behind", func() error {
		// A stall may have given the shard another leader, and then the node does catch up.
		if got := r.probe(n, ""); got == "ok" {
			r.wantApplied(n, commit)
		} else if !strings.Contains(got, "is catching up") {
			return fmt.Errorf("it says %s", got)
		}
		return nil
	})
	r.must(r.Restore(r.ctx))
	r.awaitReady(n, commit)

	t.Log("a node is paused for long enough to count as absent")
	n.Pause()
	for end := time.Now().Add(4 * electionTimeout); time.Now().Before(end); {
		commit = r.write()
	}
	r.must(r.Restore(r.ctx))
	r.awaitReady(n, commit)

	t.Log("a node loses its disk")
	r.must(n.Wipe())
	r.must(n.Start(r.ctx))
	r.await("the node to wait for its refill", func() error {
		if got := r.probe(n, ""); got == "ok" {
			t.Fatal("the node is ready with no data, while the balancer is off")
		} else if !strings.Contains(got, "being refilled") {
			return fmt.Errorf("it says %s", got)
		}
		return nil
	})
	r.finish(r.admin.SetBalancer(r.ctx, &sharddpb.SetBalancerRequest{On: new(true)}))
	r.awaitReady(n, commit)
}

// write adds entries to the space's one shard, and returns an index that has committed.
func (r probedRig) write() (commit uint64) {
	store := kv.NewStore(r.Client.Space("kv"))
	for range 100 {
		_, err := store.Incr(r.ctx, "n", 1)
		r.must(err)
	}
	for _, n := range r.Nodes {
		if n.State() == proctest.Running {
			commit = max(commit, r.ownReplica(n).GetCommit())
		}
	}
	return commit
}

func (r probedRig) ownReplica(n *proctest.Node) *sharddpb.ReplicaStatus {
	alone, err := client.Dial(r.ctx, client.Config{Endpoints: []string{n.Address}, Node: n.Name})
	r.must(err)
	defer alone.Close()
	shards, err := alone.Admin().Shards(r.ctx, &sharddpb.ListShardsRequest{Space: "kv"})
	r.must(err)
	replicas, err := alone.Admin().Replicas(r.ctx, shards[0].GetId())
	r.must(err)
	return replicas[0]
}

// probe returns what /readyz says, or why it says nothing. host is the request's, unless it is empty.
func (r probedRig) probe(n *proctest.Node, host string) string {
	request, err := http.NewRequestWithContext(r.ctx, http.MethodGet, "http://"+r.http[n]+"/readyz", nil)
	r.must(err)
	request.Host, request.Close = host, true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body) // A reply that is cut short matches nothing.
	return strings.TrimSpace(string(text))
}

func (r probedRig) awaitReady(n *proctest.Node, commit uint64) {
	r.t.Helper()
	r.await(n.Name+" to be ready", func() error {
		if got := r.probe(n, ""); got != "ok" {
			return fmt.Errorf("it says %s", got)
		}
		return nil
	})
	r.wantApplied(n, commit)
}

func (r probedRig) wantApplied(n *proctest.Node, commit uint64) {
	r.t.Helper()
	if applied := r.ownReplica(n).GetApplied(); applied < commit {
		r.t.Fatalf("%s is ready at entry %d, and %d had committed before it came back", n.Name, applied, commit)
	}
}
