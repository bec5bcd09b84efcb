package kubernetes

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

var play = flag.Bool("play", false, "play the manifest in Docker containers")

const space = "tally"

func TestPlay(t *testing.T) {
	if !*play {
		t.Skip("`make kubernetes` runs it")
	}
	c := newCluster(t)
	c.makeCertificates()
	c.checkNamesWithoutTLS()
	c.found()
	c.checkNames()

	finishTally, finishHTTP := c.startTally("during a rolling restart"), c.startHTTPWrites()
	c.rollingRestart()
	finishHTTP()
	finishTally()

	c.first().shardctl("space", "drop", space, "--yes")
	c.first().shardctl("space", "create", space, "--hash", "8")
	finishTally = c.startTally("across a kill of all pods")
	c.coldStart()
	finishTally()
	c.first().shardctl("status", "--wait", "--full")
	c.first().shardctl("verify")
}

func (c *cluster) first() *pod { return c.pods[c.podNames()[0]] }

// makeCertificates follows the manual.
func (c *cluster) makeCertificates() {
	for _, args := range [][]string{
		{"ca", c.path("ca")},
		{"node", c.path("node"), "shardd", "--ca", c.path("ca"), "--hosts", strings.Join(certificateHosts(c.t), ",")},
		{"client", c.path("app"), "app", "--ca", c.path("ca"), "--role", "write", "--spaces", space},
	} {
		must(run(imageContext+"/bin/shardctl", append([]string{"certs"}, args...)...))(c.t)
	}
	c.makeSecret(c.pod().Volumes[0].Secret.SecretName, c.path("node"))
	c.makeSecret("app-certs", c.path("app"))
}

// found starts the pods while none of their names resolves.
func (c *cluster) found() {
	for _, name := range c.podNames() {
		c.create(name, c.newAddress())
	}
	for _, p := range c.pods {
		c.await(p.name+" runs, and has been looked up in vain", func() bool { return p.started.Load() && c.dns.misses(c.hostOf(p.name)) > 0 })
	}
	want(c.t, len(c.readyPods()) == 0, "no pod is ready before init")
	for _, p := range c.pods {
		p.publish()
	}
	c.first().shardctl("init", "--nodes", fmt.Sprint(len(c.pods)))
	c.awaitAllReady()
	c.first().shardctl("space", "create", space, "--hash", "8")
	want(c.t, strings.Count(c.first().shardctl("nodes"), "zone-of-") == len(c.pods), "each node has its pod's zone")
}

func (c *cluster) awaitAllReady() {
	c.await("all pods are ready", func() bool { return len(c.readyPods()) == len(c.pods) })
}

// clientOf returns a client that reaches one address whatever name it asks for, with a new connection each time.
func clientOf(address netip.Addr, config *tls.Config) *http.Client {
	return &http.Client{Timeout: patience, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: config,
		DialContext: func(ctx context.Context, network, asked string) (net.Conn, error) {
			_, port, _ := net.SplitHostPort(asked)
			return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(address.String(), port))
		},
	}}
}

// app returns a client of the Service, with the application's certificate.
func (c *cluster) app() *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(must(os.ReadFile(c.path("app", "ca.crt")))(c.t))
	pair := must(tls.LoadX509KeyPair(c.path("app", "tls.crt"), c.path("app", "tls.key")))(c.t)
	return clientOf(c.gateway, &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}})
}

func (c *cluster) grpcAt(host string) string {
	return fmt.Sprint(host, ":", c.client.Spec.Ports[0].Port)
}
func (c *cluster) httpAt(host string) string {
	return fmt.Sprint(host, ":", c.client.Spec.Ports[1].Port)
}

func (c *cluster) checkNames() {
	for _, name := range c.serviceNames() {
		must(fetch(c.app(), http.MethodGet, "https://"+c.httpAt(name)+"/v1/status", ""))(c.t)
		c.first().shardctl("--endpoints", c.grpcAt(name), "put", space, name, "called")
	}
}

// checkNamesWithoutTLS runs a pod apart from the others, changed as the manual says. It has no zone either.
func (c *cluster) checkNamesWithoutTLS() {
	const name = "plain"
	args, env := c.command(name, "")
	args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--certs=") })] = "--insecure"
	address := c.newAddress()
	container, client := c.runContainer(name, address, c.options(name, env), args...), clientOf(address, nil)
	ask := func(host string) error {
		_, err := fetch(client, http.MethodGet, "http://"+c.httpAt(host)+"/healthz", "")
		return err
	}
	c.await("the pod without TLS runs", func() bool { return ask(address.String()) == nil })
	for _, host := range c.serviceNames() {
		check(c.t, ask(host))
	}
	want(c.t, strings.Contains(fmt.Sprint(ask("other.test")), "403"), "another name is refused")
	c.docker("kill", container)
	// What the founding pods look up in vain is counted afresh.
	c.dns.mu.Lock()
	defer c.dns.mu.Unlock()
	clear(c.dns.missed)
}

// rollingRestart does what the StatefulSet's controller does for an update: it knows nothing of a pod but its readiness.
func (c *cluster) rollingRestart() {
	for _, name := range slices.Backward(c.podNames()) {
		old := c.pods[name]
		old.delete()
		others := c.readyPods()
		if len(others) != len(c.pods)-1 {
			c.t.Fatalf("only %d pods are ready without %s", len(others), name)
		}
		p := c.create(name, c.newAddress())
		// The pod has missed these entries, since it cannot be reached until its name leads to it.
		committed := c.shards(others[0])
		p.publish()
		published := time.Now()
		c.await(name+" is ready again", p.ready.Load)
		c.t.Logf("%s was ready %v after its new address was published", name, time.Since(published).Round(time.Second))
		for _, shard := range committed {
			var own []struct{ Applied uint64 }
			check(c.t, json.Unmarshal([]byte(p.shardctl("-o", "json", "--node", name, "replicas", fmt.Sprint(shard.ID))), &own))
			want(c.t, own[0].Applied >= shard.Commit, "%s, which is ready at entry %d of shard %d, has entry %d", name, own[0].Applied, shard.ID, shard.Commit)
		}
		time.Sleep(time.Duration(c.set.Spec.MinReadySeconds) * time.Second)
		want(c.t, old.lapses.Load() == 0, "%s stayed ready while the others restarted", name)
	}
	for _, p := range c.pods {
		want(c.t, p.lapses.Load() == 0, "%s stayed ready after its restart", p.name)
	}
}

func (c *cluster) shards(asked *pod) (shards []struct{ ID, Commit uint64 }) {
	check(c.t, json.Unmarshal([]byte(asked.shardctl("-o", "json", "shards", space)), &shards))
	want(c.t, len(shards) > 0 && shards[0].Commit > 0, "the shards have entries: %v", shards)
	return shards
}

// coldStart kills all pods, and starts each at the address that another had, and that the DNS still gives for that one.
func (c *cluster) coldStart() {
	names, kill := c.podNames(), []string{"kill"}
	var addresses []netip.Addr
	for _, name := range names {
		p := c.pods[name]
		p.stopProbes()
		addresses, kill = append(addresses, p.address), append(kill, p.container)
	}
	c.docker(kill...)
	c.docker(append([]string{"wait"}, kill[1:]...)...)
	began := time.Now()
	for i, name := range names {
		c.create(name, addresses[(i+1)%len(names)]).publish()
	}
	c.awaitAllReady()
	c.t.Logf("all pods were ready %v after a cold start", time.Since(began).Round(time.Second))
}

// startTally runs a Go client in a pod of its own. It knows only the Service's short name.
func (c *cluster) startTally(when string) (finish func()) {
	options := []string{"--entrypoint", "tally", "--volume", c.path("app-certs") + ":/certs:ro"}
	container := c.runContainer("tally", c.newAddress(), options, c.grpcAt(c.client.Name), "/certs", space)
	c.await("the client writes", func() bool {
		_, err := fetch(c.app(), http.MethodPost, "https://"+c.httpAt(c.client.Name)+"/v1/spaces/"+space+"/call/get?key=tally-0", "")
		return err == nil
	})
	return func() {
		c.docker("stop", "-t", fmt.Sprint(patience.Seconds()), container)
		want(c.t, c.docker("wait", container) == "0", "the Go client had every write applied once %s", when)
		c.t.Logf("the Go client, %s: %s", when, c.docker("logs", container))
	}
}

// startHTTPWrites counts through the Service, and repeats no request.
func (c *cluster) startHTTPWrites() (finish func()) {
	ctx, stop := context.WithCancel(context.Background())
	client, url := c.app(), "https://"+c.httpAt(c.client.Name)+"/v1/spaces/"+space+"/call/incr?key=http&timeout=1m"
	var writing sync.WaitGroup
	writing.Go(func() {
		count := 0
		for last := false; !last; time.Sleep(50 * time.Millisecond) {
			last = ctx.Err() != nil
			count++
			if got, err := fetch(client, http.MethodPost, url, "1"); err != nil || got != fmt.Sprint(count) {
				c.t.Errorf("write %d over HTTP got %q, %v", count, got, err)
				return
			}
		}
		c.t.Logf("%d writes over HTTP", count)
	})
	finish = func() {
		stop()
		writing.Wait()
	}
	c.t.Cleanup(finish)
	return finish
}
