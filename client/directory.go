package client

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
	"google.golang.org/grpc/metadata"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/internal/wire/codec"
	sharddpb "github.com/shardd/shardd/proto"
)

// directory knows which cluster the client belongs to and where its nodes are, and owns the
// connections. It is safe for concurrent use.
type directory struct {
	endpoints []string
	dialer    *dialer
	options   []grpc.DialOption
	lookouts  *lookouts
	// recoveries counts the times that the history has gained one.
	recoveries atomic.Uint64

	mu      sync.Mutex
	history history
	nodes   map[base.NodeID]*entry
	// answering holds the node of the cluster that answered at each address, until it fails there.
	answering map[string]peer
	// direct is set once any node has answered at the address that it advertises.
	direct bool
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
	// met is set once it has answered anywhere.
	met bool
}

func (e *entry) address() string { return cmp.Or(e.reached, e.advertised.GetAddress()) }

// peer is a node that has just answered a hello.
type peer struct {
	address string
	conn    *grpc.ClientConn
	hello   *sharddpb.HelloResponse
}

func (p peer) initialised() bool { return len(p.hello.GetCluster()) > 0 }
func (p peer) id() base.NodeID   { return base.NodeID(p.hello.GetNode().GetId()) }
func (p peer) name() string      { return p.hello.GetNode().GetName() }

func (p peer) bans(other peer) bool { return slices.Contains(p.hello.GetBanned(), uint64(other.id())) }

func newDirectory(endpoints []string, dialer *dialer, embedded bool) *directory {
	d := &directory{
		endpoints: endpoints,
		dialer:    dialer,
		options:   codec.DialOptions(),
		nodes:     map[base.NodeID]*entry{},
		answering: map[string]peer{},
		conns:     map[string]*grpc.ClientConn{},
	}
	d.lookouts = newLookouts(d, embedded)
	if dialer.open != nil {
		d.options = append(d.options, grpc.WithContextDialer(dialer.dial))
	}
	return d
}

func (d *directory) close() {
	d.lookouts.stop()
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
		conn, err := grpc.NewClient(codec.Target(address), d.options...)
		if err != nil {
			return nil, fmt.Errorf("cannot dial %q: %w", address, err)
		}
		d.conns[address] = conn
	}
	return d.conns[address], nil
}

// state returns that of the connection to address, which is idle if there is none yet.
func (d *directory) state(address string) connectivity.State {
	d.mu.Lock()
	defer d.mu.Unlock()
	if conn := d.conns[address]; conn != nil {
		return conn.GetState()
	}
	return connectivity.Idle
}

// greet asks who is at address, and fails unless the history accepts that node. Even then the peer
// has as much as was found out.
func (d *directory) greet(ctx context.Context, address string) (p peer, err error) {
	p.address = address
	p.conn, err = d.conn(address)
	if err != nil {
		return p, err
	}
	p.hello, err = sharddpb.NewDataClient(p.conn).Hello(ctx, &sharddpb.HelloRequest{})
	if err != nil {
		err = d.dialer.explain(address, err)
	} else {
		err = d.admit(p)
	}
	if err != nil {
		d.lost(address)
	} else if p.initialised() {
		d.learn(p.hello.GetNodes())
	}
	return p, err
}

// check returns why a node that has answered must not be used now, or nil.
func (d *directory) check(p peer) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.history.check(p)
}

// admit checks a node against the history, and adds what it says to that.
func (d *directory) admit(p peer) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.history.check(p); err != nil || !p.initialised() {
		return err
	}
	if d.history.extend(p.hello) {
		d.dropLost()
		d.recoveries.Add(1)
	}
	d.preferred = cmp.Or(d.preferred, p.address)
	d.forget(p.address)
	d.answering[p.address] = p
	d.nodes[p.id()] = &entry{advertised: p.hello.GetNode(), reached: p.address, met: true}
	d.direct = d.direct || p.address == p.hello.GetNode().GetAddress()
	return nil
}

// dropLost forgets the nodes that a recovery has left behind. It closes their connections, which
// ends every stream and call that is under way there.
func (d *directory) dropLost() {
	maps.DeleteFunc(d.nodes, func(id base.NodeID, _ *entry) bool { return d.history.bans(id) })
	for address, p := range d.answering {
		if d.history.check(p) != nil {
			d.forget(address)
			delete(d.conns, address)
			_ = p.conn.Close() // fails only if it is closed already
		}
	}
}

// lost records that no node of the cluster answers at address.
func (d *directory) lost(address string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forget(address)
}

func (d *directory) forget(address string) {
	delete(d.answering, address)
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
		if d.history.bans(id) {
			continue
		}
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
	for address := range d.answering {
		delete(left, address)
	}
	for address := range left {
		delete(d.conns, address)
	}
	d.mu.Unlock()
	closeAll(left)
	d.lookouts.post()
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

// everywhere is known without repeats.
func (d *directory) everywhere() (all []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	seen := map[string]bool{}
	for _, address := range d.known() {
		if !seen[address] {
			all, seen[address] = append(all, address), true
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

// behindForwardedPort reports whether the nodes' own addresses seem of no use from here, and the
// endpoints do not make up for that.
func (d *directory) behindForwardedPort() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range d.nodes {
		if !e.met {
			return !d.direct
		}
	}
	return false
}

// anyConverts reports whether a node that serves Convert is answering.
func (d *directory) anyConverts() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, p := range d.answering {
		if p.hello.GetConverts() {
			return true
		}
	}
	return false
}

func (d *directory) pinned() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !d.history.cluster.IsZero()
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
