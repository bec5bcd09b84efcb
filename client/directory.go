package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/codec"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// directory knows which cluster the client belongs to and where its nodes are, and owns the
// connections. It is safe for concurrent use.
type directory struct {
	endpoints []string
	dialer    *dialer
	options   []grpc.DialOption

	mu sync.Mutex
	// cluster is set by the first node that has one, and then never changes.
	cluster base.ClusterID
	nodes   map[base.NodeID]*entry
	// preferred is the address that last served a unary call.
	preferred string
	// conns is by address, and nil once closed.
	conns map[string]*grpc.ClientConn
}

// entry is where a node may be.
type entry struct {
	// advertised is the latest that any node said of it.
	advertised *sharddpb.Node
	// reached is where it last answered, until it fails there. It outranks hearsay, which may be
	// stale or, behind a forwarded port, of no use from here.
	reached string
}

func (e *entry) address() string { return cmp.Or(e.reached, e.advertised.GetAddress()) }

// peer is a node that has just answered a hello.
type peer struct {
	address string
	conn    *grpc.ClientConn
	hello   *sharddpb.HelloResponse
}

func (p peer) initialised() bool { return len(p.hello.GetCluster()) > 0 }

func newDirectory(endpoints []string, dialer *dialer) *directory {
	d := &directory{
		endpoints: endpoints,
		dialer:    dialer,
		options:   codec.DialOptions(),
		nodes:     map[base.NodeID]*entry{},
		conns:     map[string]*grpc.ClientConn{},
	}
	if dialer.open != nil {
		d.options = append(d.options, grpc.WithContextDialer(dialer.dial))
	}
	return d
}

func (d *directory) close() {
	d.mu.Lock()
	conns := d.conns
	d.conns = nil
	d.mu.Unlock()
	closeAll(conns)
}

func closeAll(conns map[string]*grpc.ClientConn) {
	for _, conn := range conns {
		_ = conn.Close() // fails only if it is closed already
	}
}

func (d *directory) conn(address string) (*grpc.ClientConn, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.conns == nil {
		return nil, errClosed
	}
	if d.conns[address] == nil {
		conn, err := grpc.NewClient("passthrough:///"+address, d.options...)
		if err != nil {
			return nil, fmt.Errorf("cannot dial %q: %w", address, err)
		}
		d.conns[address] = conn
	}
	return d.conns[address], nil
}

// greet asks who is at address. It accepts a node of the client's cluster and, while the client
// has no cluster, a node that has none either.
func (d *directory) greet(ctx context.Context, address string) (peer, error) {
	conn, err := d.conn(address)
	if err != nil {
		return peer{}, err
	}
	hello, err := sharddpb.NewDataClient(conn).Hello(ctx, &sharddpb.HelloRequest{})
	if err != nil {
		err = d.dialer.explain(address, err)
	} else {
		err = d.admit(address, hello)
	}
	if err != nil {
		d.lost(address)
		return peer{}, err
	}
	p := peer{address: address, conn: conn, hello: hello}
	if p.initialised() {
		d.learn(hello.GetNodes())
	}
	return p, nil
}

// admit checks a hello against the client's cluster, which the first one sets.
func (d *directory) admit(address string, hello *sharddpb.HelloResponse) error {
	if version := hello.GetProtocolVersion(); version != wire.ProtocolVersion {
		return refusal.New(refusal.Foreign, "the node at %s speaks protocol version %d, and this client version %d: upgrade the older of the two",
			address, version, wire.ProtocolVersion)
	}
	var cluster base.ClusterID
	copy(cluster[:], hello.GetCluster())

	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case cluster.IsZero() && d.cluster.IsZero():
		return nil
	case cluster.IsZero():
		return refusal.New(refusal.Uninitialised, "the node at %s has not joined this client's cluster, %s", address, d.cluster)
	case !d.cluster.IsZero() && cluster != d.cluster:
		return refusal.New(refusal.Foreign, "the node at %s belongs to another cluster, %s, and this client to %s: check the endpoints, or dial again if the cluster was replaced",
			address, cluster, d.cluster)
	}
	d.cluster, d.preferred = cluster, cmp.Or(d.preferred, address)
	d.forget(address)
	d.nodes[base.NodeID(hello.GetNode().GetId())] = &entry{advertised: hello.GetNode(), reached: address}
	return nil
}

// lost records that no node of the cluster answers at address.
func (d *directory) lost(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forget(address)
}

func (d *directory) forget(address string) {
	for _, e := range d.nodes {
		if e.reached == address {
			e.reached = ""
		}
	}
}

// learn takes what a node says of the others. It closes connections to addresses that they have
// left, which gRPC would go on dialling.
func (d *directory) learn(nodes []*sharddpb.Node) {
	d.mu.Lock()
	for _, node := range nodes {
		id := base.NodeID(node.GetId())
		if d.nodes[id] == nil {
			d.nodes[id] = &entry{}
		}
		if node.GetAddress() != "" {
			d.nodes[id].advertised = node
		}
	}
	left := maps.Clone(d.conns)
	for _, address := range d.known() {
		delete(left, address)
	}
	for address := range left {
		delete(d.conns, address)
	}
	d.mu.Unlock()
	closeAll(left)
}

// known lists the endpoints, and then the nodes' addresses. Some appear twice.
func (d *directory) known() []string {
	all := slices.Clone(d.endpoints)
	for _, id := range slices.Sorted(maps.Keys(d.nodes)) {
		if address := d.nodes[id].address(); address != "" {
			all = append(all, address)
		}
	}
	return all
}

// addresses lists everywhere that a node may be, the best bet first.
func (d *directory) addresses() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var all []string
	if d.preferred != "" {
		all = append(all, d.preferred)
	}
	for _, address := range d.known() {
		if !slices.Contains(all, address) {
			all = append(all, address)
		}
	}
	return all
}

func (d *directory) prefer(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.preferred = address
}

// members lists the cluster's nodes, those that have answered first.
func (d *directory) members() []*sharddpb.Node {
	d.mu.Lock()
	defer d.mu.Unlock()
	var reached, others []*sharddpb.Node
	for _, e := range d.nodes {
		if e.reached != "" {
			reached = append(reached, e.advertised)
		} else {
			others = append(others, e.advertised)
		}
	}
	return append(reached, others...)
}

func (d *directory) pinned() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.cluster.IsZero()
}

// meant marks RPCs as being for p alone, in case another process has taken its port since the hello.
func (p peer) meant(ctx context.Context) context.Context {
	if !p.initialised() {
		return ctx
	}
	return metadata.AppendToOutgoingContext(ctx,
		wire.MetadataCluster, fmt.Sprintf("%x", p.hello.GetCluster()),
		wire.MetadataNode, strconv.FormatUint(p.hello.GetNode().GetId(), 10))
}
