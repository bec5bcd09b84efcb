package peer

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/internal/wire/codec"
	sharddpb "github.com/shardd/shardd/proto"
)

// emptyNode answers Hello as a node that belongs to no cluster.
type emptyNode struct {
	sharddpb.UnimplementedDataServer
	node *sharddpb.Node
}

func (e emptyNode) Hello(context.Context, *sharddpb.HelloRequest) (*sharddpb.HelloResponse, error) {
	return &sharddpb.HelloResponse{ProtocolVersion: wire.ProtocolVersion, Node: e.node}, nil
}

func TestEveryAddressOfANameIsGreeted(t *testing.T) {
	block, err := ports.Reserve(1)
	if err != nil {
		t.Fatal(err)
	}
	defer block.Release()
	_, port, _ := net.SplitHostPort(block.Address(0))
	for id, advertised := range map[int]string{1: "127.0.0.1", 2: "127.0.0.2", 3: "n3.test"} {
		listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0."+strconv.Itoa(id), port))
		if err != nil {
			t.Skipf("this host has only one loopback address: %v", err)
		}
		server := grpc.NewServer(codec.ServerOptions()...)
		sharddpb.RegisterDataServer(server, emptyNode{node: &sharddpb.Node{Id: uint64(id), Address: net.JoinHostPort(advertised, port)}})
		go func() { _ = server.Serve(listener) }()
		defer server.Stop()
	}

	for _, test := range []struct {
		name string
		ips  []string
		// want has the ID of each node that answers, and zero for each that counts as silent.
		want []uint64
	}{
		{"all.test", []string{"127.0.0.2", "127.0.0.1"}, []uint64{1, 2}},
		{"one-is-down.test", []string{"127.0.0.1", "127.0.0.4"}, []uint64{1, 0}},
		{"dual-stack.test", []string{"::1", "127.0.0.1"}, []uint64{1}},
		{"n3.test", []string{"127.0.0.3", "127.0.0.4"}, []uint64{3}},
	} {
		greeter := NewGreeter(describe(9, 1), []string{net.JoinHostPort(test.name, port)})
		greeter.lookup = func(_ context.Context, _, host string) (ips []netip.Addr, _ error) {
			if host != test.name {
				return []netip.Addr{netip.MustParseAddr(host)}, nil
			}
			for _, ip := range test.ips {
				ips = append(ips, netip.MustParseAddr(ip))
			}
			return ips, nil
		}
		var got []uint64
		for _, g := range greeter.Greet(t.Context(), [16]byte{}) {
			got = append(got, g.Node.GetId())
			if g.Err == nil && !greeter.Direct(t.Context(), g) {
				t.Errorf("%s: node %d was taken to be behind a proxy", test.name, g.Node.GetId())
			}
		}
		greeter.Close()
		if !slices.Equal(got, test.want) {
			t.Errorf("%s gave nodes %v, want %v", test.name, got, test.want)
		}
	}
}
