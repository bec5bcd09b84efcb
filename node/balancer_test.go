package node

import (
	"io"
	"net"
	"sync"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

// balance starts a TCP load balancer, which sends its nth connection to the node that choose names.
func (c *cluster) balance(choose func(nth int) int) (address string) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(c.t)
	var backends []string
	for _, config := range c.configs {
		backends = append(backends, config.Listen)
	}
	var relays sync.WaitGroup
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_, _ = to.Close(), from.Close()
	}
	relays.Go(func() {
		for nth := 0; ; nth++ {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			back, err := net.Dial("tcp", backends[choose(nth)])
			if err != nil {
				_ = front.Close()
				continue
			}
			relays.Go(func() { relay(back, front) })
			relays.Go(func() { relay(front, back) })
		}
	})
	c.t.Cleanup(func() {
		_ = listener.Close()
		for i := range c.nodes {
			c.kill(i)
		}
		relays.Wait()
	})
	return listener.Addr().String()
}

func (c *cluster) inTurn(nth int) int { return nth % len(c.nodes) }

func TestNoClusterIsFoundedOnTheWordOfABalancer(t *testing.T) {
	lists := map[string]func(c *cluster, i int) []string{
		"it takes the nodes in turn": func(c *cluster, _ int) []string { return []string{c.balance(c.inTurn)} },
		"it sends each node to itself": func(c *cluster, i int) []string {
			return []string{c.balance(func(int) int { return i })}
		},
		"it is listed after the node": func(c *cluster, i int) []string {
			return []string{c.configs[i].Listen, c.balance(c.inTurn)}
		},
	}
	for name, list := range lists {
		t.Run(name, func(t *testing.T) {
			c := plan(t, 3)
			for i := range c.configs {
				c.configs[i].Join = list(c, i)
			}
			c.startAll()
			for i, config := range c.configs {
				_, err := c.answeredInit(i)
				wantCode(t, err, refusal.Conflict)
				wantError(t, err, "load balancer", config.Join[len(config.Join)-1])
			}
		})
	}
}

func TestABalancerIsRefusedHoweverManyAddressesItsNameHas(t *testing.T) {
	greeter := peer.NewGreeter(peer.Self{}, nil)
	answer := func(endpoint, advertised string) peer.Greeting {
		return peer.Greeting{Address: "front.test:7400", Endpoint: endpoint, Node: &sharddpb.Node{Name: "n1", Address: advertised}}
	}
	sticky := []peer.Greeting{answer("127.0.0.8:7400", "127.0.0.1:7401"), answer("127.0.0.9:7400", "127.0.0.1:7401")}
	wantError(t, checkSoleAddress(t.Context(), greeter, sticky), "load balancer", "front.test:7400")

	own := []peer.Greeting{answer("127.0.0.1:7400", "127.0.0.1:7400"), answer("127.0.0.2:7400", "127.0.0.2:7400")}
	if err := checkSoleAddress(t.Context(), greeter, own); err != nil {
		t.Errorf("a name for the nodes' own addresses is refused: %v", err)
	}
}

func TestNodesJoinThroughABalancer(t *testing.T) {
	c := plan(t, 3)
	c.configs[0].Join = nil
	for i := 1; i < len(c.configs); i++ {
		// A node's first connection leads back to itself.
		c.configs[i].Join = []string{c.balance(func(nth int) int { return c.inTurn(i + nth) })}
	}
	c.startAll()
	c.init()
	c.awaitFull()
}

func TestInitIsSentThroughABalancer(t *testing.T) {
	c := plan(t, 3)
	c.startAll()
	endpoints := []string{c.balance(func(nth int) int { return c.inTurn(nth + 1) })}
	clusters := map[string]bool{}
	for range c.nodes {
		outsider := must(client.Dial(c.ctx, client.Config{Endpoints: endpoints}))(t)
		response, err := outsider.Admin().Init(c.ctx, client.InitOptions{Nodes: len(c.nodes)})
		outsider.Close()
		clusters[must(response, err)(t).GetCluster()] = true
	}
	if len(clusters) != 1 {
		t.Errorf("the inits gave clusters %v", clusters)
	}
}
