package client_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/internal/wire/codec"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fakeCluster serves one space, "s", as one shard on all its nodes. An operation returns its
// argument, and the keys to scan are the lower-case letters.
type fakeCluster struct {
	t testing.TB

	mu     sync.Mutex
	id     []byte
	nodes  map[uint64]*fakeNode
	leader uint64
	// generation and banned are what recoveries have left.
	generation uint64
	banned     []uint64
	// converts is unset for nodes of a release that lacks Convert.
	converts bool
	// gate, if not nil, holds back every hello until it is closed.
	gate chan struct{}
	// runs counts how often the command for each key has run.
	runs map[string]int
	seen map[commandID]bool
	// streams counts those that have been opened.
	streams int
	// intercept sees each parcel after it was served, and may replace the receipt, swallow it, or
	// break the stream.
	intercept func(node uint64, receipt *sharddpb.Receipt) (*sharddpb.Receipt, error)
	call      func(node uint64, request *sharddpb.CallRequest) (*sharddpb.CallResponse, error)
	admin     sharddpb.AdminServer
}

type commandID struct {
	client base.ClientID
	seq    base.Seq
}

type fakeNode struct {
	sharddpb.UnimplementedDataServer
	cluster *fakeCluster
	self    *sharddpb.Node
	server  *grpc.Server
}

func clusterID(b byte) []byte { return []byte(strings.Repeat(string(b), len(base.ClusterID{}))) }

func newCluster(t testing.TB, nodes uint64, setUp ...func(*fakeCluster)) *fakeCluster {
	f := &fakeCluster{
		t: t, id: clusterID('a'), leader: 1, admin: sharddpb.UnimplementedAdminServer{},
		nodes: map[uint64]*fakeNode{}, runs: map[string]int{}, seen: map[commandID]bool{},
	}
	for _, set := range setUp {
		set(f)
	}
	for id := range nodes {
		f.start(id + 1)
	}
	return f
}

// listen keeps the port from other tests after the listener is closed.
func listen(t testing.TB) net.Listener {
	port, err := ports.Reserve(1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Release)
	listener, err := net.Listen("tcp", port.Address(0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// start runs a node on a new port.
func (f *fakeCluster) start(id uint64) {
	listener := listen(f.t)
	n := &fakeNode{cluster: f, server: grpc.NewServer(codec.ServerOptions()...)}
	n.self = &sharddpb.Node{Id: id, Name: fmt.Sprint("n", id), Address: listener.Addr().String()}
	sharddpb.RegisterDataServer(n.server, n)
	sharddpb.RegisterAdminServer(n.server, f.admin)
	f.with(func() { f.nodes[id] = n })
	go n.server.Serve(listener) //nolint:errcheck // it ends at Stop
	f.t.Cleanup(n.server.Stop)
}

func (f *fakeCluster) with(do func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do()
}

func (f *fakeCluster) address(id uint64) string { return f.nodes[id].self.GetAddress() }

func (f *fakeCluster) dial(ids ...uint64) *client.Client {
	var config client.Config
	for _, id := range ids {
		config.Endpoints = append(config.Endpoints, f.address(id))
	}
	return dial(patient(f.t), f.t, config)
}

func dial(ctx context.Context, t testing.TB, config client.Config) *client.Client {
	t.Helper()
	c, err := client.Dial(ctx, config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	return c
}

// patient returns a context that only a hang outlasts.
func patient(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func (f *fakeCluster) members() (nodes []*sharddpb.Node, voters []*sharddpb.Member) {
	for id := range uint64(len(f.nodes)) {
		nodes, voters = append(nodes, f.nodes[id+1].self), append(voters, &sharddpb.Member{Node: id + 1, Replica: id + 1})
	}
	return nodes, voters
}

func (n *fakeNode) Hello(ctx context.Context, _ *sharddpb.HelloRequest) (*sharddpb.HelloResponse, error) {
	if n.cluster.gate != nil {
		select {
		case <-n.cluster.gate:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	nodes, _ := n.cluster.members()
	return &sharddpb.HelloResponse{
		ProtocolVersion: wire.ProtocolVersion, Cluster: n.cluster.id, Node: n.self, Nodes: nodes,
		Generation: n.cluster.generation, Banned: n.cluster.banned, Converts: n.cluster.converts,
	}, nil
}

func (n *fakeNode) Locate(_ context.Context, request *sharddpb.LocateRequest) (*sharddpb.LocateResponse, error) {
	if request.GetSpace() != "s" {
		return nil, refusal.New(refusal.NotFound, "there is no space %q", request.GetSpace())
	}
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	nodes, voters := n.cluster.members()
	shard := &sharddpb.Descriptor{
		Shard: 2, Epoch: 1, Space: &sharddpb.Space{Id: 2, Name: "s", Machine: "echo"},
		Config: &sharddpb.Config{Index: 1, Voters: voters},
	}
	return &sharddpb.LocateResponse{Nodes: nodes, Routes: []*sharddpb.Route{{Shard: shard, Leader: n.cluster.leader}}}, nil
}

func (n *fakeNode) Call(_ context.Context, request *sharddpb.CallRequest) (*sharddpb.CallResponse, error) {
	n.cluster.mu.Lock()
	defer n.cluster.mu.Unlock()
	return n.cluster.call(n.self.GetId(), request)
}

func (n *fakeNode) Stream(stream grpc.BidiStreamingServer[sharddpb.StreamRequest, sharddpb.StreamResponse]) error {
	n.cluster.with(func() { n.cluster.streams++ })
	for {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		response := &sharddpb.StreamResponse{}
		for _, parcel := range request.GetParcels() {
			receipt, err := n.cluster.serve(n.self.GetId(), parcel)
			if err != nil {
				return err
			}
			if receipt != nil {
				response.Receipts = append(response.Receipts, receipt)
			}
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}

func (f *fakeCluster) serve(node uint64, parcel *sharddpb.Parcel) (*sharddpb.Receipt, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	receipt := &sharddpb.Receipt{Id: parcel.GetId()}
	switch {
	case parcel.GetScan() != nil:
		receipt.Page = letters(parcel.GetScan())
	case parcel.GetQueries() != nil:
		receipt.Results = f.echo(parcel.GetQueries())
	case node == f.leader:
		receipt.Results = f.echo(parcel.GetCommands())
	default:
		receipt.Refusal = &sharddpb.Refusal{Code: refusal.NotLeader, Message: "not the leader", Leader: f.leader}
	}
	if f.intercept != nil {
		return f.intercept(node, receipt)
	}
	return receipt, nil
}

func (f *fakeCluster) echo(packed []byte) (results []byte) {
	section := wire.ReadSection(packed)
	for c := (wire.Call{}); section.Next(&c); {
		if id := (commandID{section.Client, c.Seq}); c.Seq != 0 && !f.seen[id] {
			f.seen[id] = true
			f.runs[string(c.Key)]++
		}
		results = wire.AppendResult(results, wire.Result{Value: c.Argument})
	}
	return results
}

// letters returns a page of one key.
func letters(scan *sharddpb.Scan) *sharddpb.Page {
	for key := byte('a'); key <= 'z'; key++ {
		if k := string(key); k >= string(scan.GetFrom()) && (len(scan.GetKeyEnd()) == 0 || k < string(scan.GetKeyEnd())) {
			results := wire.AppendResult(nil, wire.Result{Value: scan.GetArgument()})
			return &sharddpb.Page{Keys: [][]byte{{key}}, Results: results, Next: []byte{key, 0}}
		}
	}
	return &sharddpb.Page{}
}

func command(key string) machine.Request {
	return machine.Request{Machine: "echo", Operation: "put", Key: key, Argument: []byte(key)}
}

// put runs a command, and checks that it ran once.
func (f *fakeCluster) put(ctx context.Context, c *client.Client, key string) {
	f.t.Helper()
	result, err := c.Space("s").Call(ctx, command(key))
	f.with(func() {
		if err != nil || string(result) != key || f.runs[key] != 1 {
			f.t.Errorf("put %q ran %d times, and returned %q and error %v", key, f.runs[key], result, err)
		}
	})
}

// wantError checks that err says text, and that of the two sentinels it is kind, which may be nil, alone.
func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("the error is %v, want it to say %q", err, text)
	}
	for _, sentinel := range []error{client.ErrNotApplied, client.ErrUnknownOutcome} {
		if errors.Is(err, sentinel) != errors.Is(kind, sentinel) {
			t.Fatalf("the error is %v, want it to be of kind %v", err, kind)
		}
	}
}
