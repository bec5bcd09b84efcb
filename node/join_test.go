package node

import (
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

func (c *cluster) rawInit(i int) (*sharddpb.InitResponse, error) {
	return sharddpb.NewAdminClient(c.raw(i)).Init(c.ctx, &sharddpb.InitRequest{})
}

// answeredInit asks again while a node is slow to answer the others.
func (c *cluster) answeredInit(i int) (*sharddpb.InitResponse, error) {
	for {
		response, err := c.rawInit(i)
		if refused := refusal.From(err); refused == nil || refused.GetCode() != refusal.Unavailable {
			return response, err
		}
	}
}

func wantCode(t *testing.T, err error, code refusal.Code) {
	t.Helper()
	if refused := refusal.From(err); refused == nil || refused.GetCode() != code {
		t.Fatalf("got error %v, want a refusal with %v", err, code)
	}
}

func TestInitOnEveryNodeAtOnceFoundsOneCluster(t *testing.T) {
	lists := map[string]func(all []string, i int) []string{
		"the same list":       func(all []string, _ int) []string { return all },
		"each is first":       func(all []string, i int) []string { return slices.Concat(all[i:], all[:i]) },
		"each lists the rest": func(all []string, i int) []string { return slices.Concat(all[i+1:], all[:i]) },
	}
	for name, list := range lists {
		t.Run(name, func(t *testing.T) {
			c := plan(t, 3)
			for i := range c.configs {
				c.configs[i].Join = list(c.configs[i].Join, i)
			}
			c.startAll()
			responses := make([]*sharddpb.InitResponse, 2*len(c.nodes))
			var inits sync.WaitGroup
			for i := range responses {
				inits.Go(func() {
					var err error
					if responses[i], err = c.answeredInit(i / 2); err != nil {
						t.Error(err)
					}
				})
			}
			inits.Wait()
			cluster, founded := c.init(), 0
			for _, response := range responses {
				if response.GetCluster() != cluster {
					t.Errorf("one init gave cluster %s, and another %s", response.GetCluster(), cluster)
				}
				if response.GetFounded() {
					founded++
				}
			}
			if founded != 1 {
				t.Errorf("%d inits founded the cluster", founded)
			}
		})
	}
}

func TestInitWaitsForEveryListedNode(t *testing.T) {
	c := plan(t, 3)
	c.start(0)
	c.start(1)
	_, err := c.rawInit(1)
	wantCode(t, err, refusal.Unavailable)
	wantError(t, err, c.configs[2].Listen)
	_, err = sharddpb.NewAdminClient(c.raw(0)).Status(c.ctx, &sharddpb.StatusRequest{})
	wantCode(t, err, refusal.Uninitialised)

	c.start(2)
	c.init()
}

func TestInitWaitsForNodesThatOnlyTheAskedNodeLists(t *testing.T) {
	c := plan(t, 3)
	c.configs[0].Join = nil
	c.start(0)
	c.start(1)
	_, err := c.rawInit(1)
	wantCode(t, err, refusal.Unavailable)
	wantError(t, err, c.configs[2].Listen)
}

func TestInitAfterARestartOrAWipeFoundsNothing(t *testing.T) {
	c := plan(t, 3)
	c.startAll()
	cluster := c.init()
	c.awaitFull()
	wiped := c.nodes[0].self.Node.GetId()
	for i := range c.nodes {
		c.kill(i)
	}
	if err := os.RemoveAll(c.configs[0].Data); err != nil {
		t.Fatal(err)
	}
	c.start(0)
	_, err := c.rawInit(0)
	wantCode(t, err, refusal.Unavailable)

	c.start(1)
	c.start(2)
	for i := range c.nodes {
		if response := must(c.answeredInit(i))(t); response.GetCluster() != cluster || response.GetFounded() {
			t.Errorf("init on n%d gave %v, and the cluster is %s", i+1, response, cluster)
		}
	}
	if c.nodes[0].self.Node.GetId() == wiped {
		t.Error("the wiped node came back under its old ID")
	}
}

func TestLateNodeJoinsThroughOneMemberAndMeetsTheRest(t *testing.T) {
	c := plan(t, 3)
	for i := range 2 {
		c.configs[i].Join = c.configs[i].Join[:2]
		c.start(i)
	}
	must(c.admin().Init(c.ctx, client.InitOptions{Nodes: 2}))(t)
	c.configs[2].Join = []string{" " + c.configs[1].Listen + " , "}
	c.start(2)
	c.init()
	c.awaitFull()
}

func TestClustersDoNotMix(t *testing.T) {
	c := plan(t, 3)
	all := c.configs[0].Join
	var clusters [2]string
	for i := range clusters {
		c.configs[i].Join = nil
		c.start(i)
		clusters[i] = must(c.nodes[i].Client().Admin().Init(c.ctx, client.InitOptions{Nodes: 1}))(t).GetCluster()
	}

	// An empty node whose list shows both joins neither.
	c.start(2)
	_, err := c.answeredInit(2)
	wantCode(t, err, refusal.Conflict)
	wantError(t, err, clusters[0], clusters[1])
	c.eventually("the empty node says why it waits", func() bool { return c.log.has("node=n3", clusters[0], clusters[1]) })
	c.stop(2)

	// A member refuses to start if its whole list is foreign.
	c.stop(0)
	c.configs[0].Join = all[:2]
	_, err = Start(c.ctx, c.configs[0])
	wantError(t, err, clusters[0], clusters[1], c.configs[0].Data)
	if !c.log.has("node=n1", clusters[0], clusters[1]) || !c.log.has("node=n2", clusters[0], clusters[1]) {
		t.Error("each side should log both clusters")
	}

	// A node that does not answer may be one of its own, so then it starts, and keeps to itself.
	c.configs[0].Join = all
	c.start(0)
	for i := range clusters {
		if nodes := must(c.nodes[i].Client().Admin().Nodes(c.ctx))(t); len(nodes) != 1 {
			t.Errorf("n%d's cluster has %d nodes", i+1, len(nodes))
		}
	}
}
