package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"google.golang.org/grpc/status"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

var errProtocol = errors.New("run the same version of shardd on both")

// Greeting is what one address said to Hello.
type Greeting struct {
	// Address is as listed. Endpoint is the same or, if that is a name for several addresses, one of them.
	Address, Endpoint string
	// Err is why there is no answer. If it is set, nothing below is.
	Err  error
	Node *sharddpb.Node
	// Cluster is zero if the node is empty.
	Cluster base.ClusterID
	// Founding means that the node is empty and about to found a cluster.
	Founding bool
	Standing
}

// Greeter asks a list of addresses who they are, again and again if need be, over connections that
// it keeps. It is for one goroutine.
type Greeter struct {
	self      Self
	addresses []string
	lookup    lookupFunc
	// endpoints is nil until the addresses have been resolved.
	endpoints []*endpoint
	// warnings go by an address's place in the list, since its node is not known.
	warnings warnings
}

// NewGreeter returns a Greeter for addresses. The caller closes it.
func NewGreeter(self Self, addresses []string) *Greeter {
	return &Greeter{self: self, addresses: addresses, lookup: net.DefaultResolver.LookupNetIP, warnings: warnings{logger: self.Logger}}
}

// Greet asks all the addresses at once, and returns what they said in the order of the list. own is
// this node's cluster, or zero. A node of another cluster is told, so that it can log the mix-up too.
func (g *Greeter) Greet(ctx context.Context, own base.ClusterID) []Greeting {
	if g.endpoints == nil {
		g.endpoints = g.expand(ctx)
	}
	greetings := make([]Greeting, len(g.endpoints))
	var asking sync.WaitGroup
	for i, e := range g.endpoints {
		asking.Go(func() {
			address := g.addresses[e.place]
			greeting, err := g.greet(ctx, e, own)
			if err != nil {
				e.hangUp()
			}
			if Distrusted(err) {
				g.warnings.warn(base.NodeID(e.place), "no secure connection to a node on the --join list", "address", address, "reason", err.Error())
			} else if errors.Is(err, errProtocol) {
				g.warnings.warn(base.NodeID(e.place), "cannot talk to a node on the --join list", "address", address, "reason", err.Error())
			}
			greeting.Address, greeting.Endpoint, greeting.Err = address, e.dialled, err
			greetings[i] = greeting
		})
	}
	asking.Wait()
	return withoutSpareAddresses(g.endpoints, greetings)
}

func (g *Greeter) greet(ctx context.Context, e *endpoint, own base.ClusterID) (Greeting, error) {
	if e.conn == nil {
		conn, err := g.self.connectAt(ctx, g.addresses[e.place], e.dialled)
		if err != nil {
			return Greeting{}, err
		}
		e.conn = conn
	}
	data := sharddpb.NewDataClient(e.conn)
	hello, err := data.Hello(ctx, &sharddpb.HelloRequest{})
	if refused := refusal.From(err); refused != nil {
		return Greeting{}, refused
	} else if err != nil {
		return Greeting{}, errors.New(status.Convert(err).Message())
	}
	if version := hello.GetProtocolVersion(); version != wire.ProtocolVersion {
		return Greeting{}, fmt.Errorf("it speaks protocol version %d, and this build speaks version %d: %w", version, wire.ProtocolVersion, errProtocol)
	}
	greeting := Greeting{Node: hello.GetNode(), Founding: hello.GetFounding()}
	if n := len(hello.GetCluster()); greeting.Node.GetId() == 0 || n != 0 && n != len(greeting.Cluster) {
		return Greeting{}, errors.New("its hello is malformed")
	}
	copy(greeting.Cluster[:], hello.GetCluster())
	greeting.Generation, greeting.Banned = base.Generation(hello.GetGeneration()), hello.GetBanned()
	if hello.GetHalted() {
		greeting.Halted = greeting.Cluster
	}
	if !own.IsZero() && !greeting.Cluster.IsZero() && greeting.Cluster != own {
		// This call is made in order to be refused.
		_, _ = data.Hello(g.self.Calling(ctx, own, base.NodeID(greeting.Node.GetId())), &sharddpb.HelloRequest{})
	}
	return greeting, nil
}

// PassInit passes Init to the node that gave a greeting, which does not pass it further.
func (g *Greeter) PassInit(ctx context.Context, to Greeting, request *sharddpb.InitRequest) (*sharddpb.InitResponse, error) {
	conn, err := g.self.connectAt(ctx, to.Address, to.Endpoint)
	if err != nil {
		return nil, unreachable(to.Node.GetName(), err)
	}
	defer conn.Close()
	ctx = g.self.Calling(ctx, base.ClusterID{}, base.NodeID(to.Node.GetId()))
	response, err := sharddpb.NewAdminClient(conn).Init(ctx, request)
	return response, Relay(to.Node.GetName(), err, Changing)
}

func (e *endpoint) hangUp() {
	if e.conn != nil {
		e.conn.Close()
		e.conn = nil
	}
}

// Close closes the connections. A later Greet resolves the names and connects anew, and so may reach
// other nodes behind the same addresses.
func (g *Greeter) Close() {
	for _, e := range g.endpoints {
		e.hangUp()
	}
	g.endpoints = nil
}
