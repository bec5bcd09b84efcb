package node

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/internal/wire/codec"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	// patience bounds a whole test, on a machine that may be very busy.
	patience = 2 * time.Minute
	// No stall of such a machine lasts for calmTimeout, so under it no node passes for dead and leaders
	// stay where they are. A killed leader is replaced at once all the same.
	calmTimeout = 10 * time.Second
	// briskTimeout is for tests that wait for an election timeout, and so assume neither.
	briskTimeout = 500 * time.Millisecond
)

// logBook keeps what nodes log.
type logBook struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBook) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBook) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// has reports whether one line holds all the words.
func (l *logBook) has(words ...string) bool {
	for line := range strings.Lines(l.String()) {
		found := true
		for _, word := range words {
			found = found && strings.Contains(line, word)
		}
		if found {
			return true
		}
	}
	return false
}

// cluster is some nodes in this process, numbered from 0 and named from n1.
type cluster struct {
	t       *testing.T
	ctx     context.Context
	log     *logBook
	configs []Config
	nodes   []*Node
	faults  []*inject.Faults
}

// plan lays out nodes that all list each other, and starts none.
func plan(t *testing.T, size int, machines ...*machine.Machine) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	c := &cluster{t: t, ctx: ctx, log: new(logBook), nodes: make([]*Node, size), faults: make([]*inject.Faults, size)}
	dir, addresses := t.TempDir(), freeAddresses(t, size)
	for i, address := range addresses {
		name := fmt.Sprintf("n%d", i+1)
		c.configs = append(c.configs, Config{
			Name: name, Data: filepath.Join(dir, name), Listen: address, Join: addresses, Machines: machines,
			ElectionTimeout: calmTimeout, HeartbeatInterval: 25 * time.Millisecond,
			Logger: slog.New(slog.NewTextHandler(c.log, nil)),
		})
	}
	t.Cleanup(func() {
		for i := range c.nodes {
			c.kill(i)
		}
		cancel()
		if t.Failed() {
			t.Log("\n" + c.log.String())
		}
	})
	return c
}

// timeout sets the election timeout with which nodes start from now on.
func (c *cluster) timeout(election time.Duration) *cluster {
	for i := range c.configs {
		c.configs[i].ElectionTimeout = election
	}
	return c
}

// running returns an initialised cluster with a space named "kv".
func running(t *testing.T, size int) *cluster { return plan(t, size).run() }

// run starts and initialises a planned cluster, and gives it a space named "kv".
func (c *cluster) run() *cluster {
	c.t.Helper()
	c.startAll()
	c.init()
	c.createSpace(&sharddpb.CreateSpaceRequest{Name: "kv"})
	return c
}

// freeAddresses are the test's own until it ends, whether or not a node listens there.
func freeAddresses(t *testing.T, count int) (addresses []string) {
	block := must(ports.Reserve(count))(t)
	t.Cleanup(block.Release)
	for i := range count {
		addresses = append(addresses, block.Address(i))
	}
	return addresses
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

func (c *cluster) start(i int) {
	c.t.Helper()
	c.faults[i] = new(inject.Faults)
	c.nodes[i] = must(Start(inject.WithFaults(c.ctx, c.faults[i]), c.configs[i]))(c.t)
}

func (c *cluster) startAll() {
	c.t.Helper()
	for i := range c.nodes {
		c.start(i)
	}
}

func (c *cluster) stop(i int) {
	c.t.Helper()
	if err := c.nodes[i].Close(); err != nil {
		c.t.Errorf("close n%d: %v", i+1, err)
	}
	c.nodes[i] = nil
}

func (c *cluster) kill(i int) {
	c.t.Helper()
	if c.nodes[i] != nil {
		c.faults[i].Crash()
		c.stop(i)
	}
}

func (c *cluster) link(a, b int, link inject.Link) {
	c.faults[a].Set(c.nodes[b].Address(), link)
	c.faults[b].Set(c.nodes[a].Address(), link)
}

// admin belongs to the first node that runs.
func (c *cluster) admin() *client.Admin {
	for _, n := range c.nodes {
		if n != nil {
			return n.Client().Admin()
		}
	}
	panic("no node runs")
}

// init founds the cluster with its balancer off, so that shards stay where a test finds them.
func (c *cluster) init() string {
	c.t.Helper()
	id := must(c.admin().Init(c.ctx, client.InitOptions{Nodes: len(c.nodes)}))(c.t).GetCluster()
	must(c.admin().SetBalancer(c.ctx, &sharddpb.SetBalancerRequest{On: new(false)}))(c.t)
	return id
}

func (c *cluster) finish(op *sharddpb.Operation, err error) {
	c.t.Helper()
	must(c.admin().Wait(c.ctx, must(op, err)(c.t).GetId(), nil))(c.t)
}

// createSpace asks again if a stall has made a node pass for dead.
func (c *cluster) createSpace(request *sharddpb.CreateSpaceRequest) {
	c.t.Helper()
	var op *sharddpb.Operation
	var err error
	c.eventually("enough nodes are live", func() bool {
		op, err = c.admin().CreateSpace(c.ctx, request)
		return err == nil || !strings.Contains(err.Error(), "live node")
	})
	c.finish(op, err)
}

func (c *cluster) shard(space string) *sharddpb.ShardStatus {
	c.t.Helper()
	var shard *sharddpb.ShardStatus
	c.eventually("the shard has a leader", func() bool {
		shard = must(c.admin().Shards(c.ctx, &sharddpb.ListShardsRequest{Space: space}))(c.t)[0]
		return shard.GetLeader() != ""
	})
	return shard
}

// index returns the number of the node with a name.
func index(name string) int { return int(name[1] - '1') }

func (c *cluster) store(i int) *kv.Store { return kv.NewStore(c.nodes[i].Client().Space("kv")) }

// dial returns a new client that knows of one node.
func (c *cluster) dial(i int) *client.Client {
	c.t.Helper()
	outsider := must(client.Dial(c.ctx, client.Config{Endpoints: []string{c.nodes[i].Address()}}))(c.t)
	c.t.Cleanup(func() { outsider.Close() })
	return outsider
}

// raw returns a connection that retries nothing.
func (c *cluster) raw(i int) *grpc.ClientConn {
	c.t.Helper()
	conn := must(grpc.NewClient("passthrough:///"+c.nodes[i].Address(), codec.DialOptions()...))(c.t)
	c.t.Cleanup(func() { conn.Close() })
	return conn
}

func (c *cluster) wantValue(store *kv.Store, key, want string, opts ...machine.Option) {
	c.t.Helper()
	if got := must(store.Get(c.ctx, key, opts...))(c.t); string(got.Value) != want {
		c.t.Fatalf("%q is %.40q, want %.40q", key, got.Value, want)
	}
}

func (c *cluster) eventually(what string, holds func() bool) {
	c.t.Helper()
	for !holds() {
		select {
		case <-time.After(5 * time.Millisecond):
		case <-c.ctx.Done():
			c.t.Fatalf("it never came true that %s", what)
		}
	}
}

func (c *cluster) awaitFull() {
	c.t.Helper()
	c.eventually("every replica is live and caught up", func() bool {
		status, _ := c.admin().Status(c.ctx)
		return status.GetFull()
	})
}

func wantError(t *testing.T, err error, words ...string) {
	t.Helper()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			t.Fatalf("got error %v, want one with %q", err, word)
		}
	}
}
