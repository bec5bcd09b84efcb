package peer

import (
	"context"
	"net"

	"google.golang.org/grpc/credentials"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// Gate turns away the calls that were meant for someone else, and the nodes that have no part in the
// cluster. It logs the refusals that an operator has to mend. It is safe for concurrent use.
type Gate struct {
	self     Self
	hurry    func()
	warnings warnings
}

// NewGate returns a node's gate. It calls hurry when a member of some cluster calls the node while that
// belongs to none.
func NewGate(self Self, hurry func()) *Gate {
	return &Gate{self: self, hurry: hurry, warnings: warnings{logger: self.Logger}}
}

// Admit is asked about every call, whether a client or a node made it. cluster is the node's own, or zero.
func (g *Gate) Admit(ctx context.Context, cluster base.ClusterID) error {
	refused := g.self.checkTarget(ctx, cluster)
	if refused == nil {
		return g.self.checkStanding(ctx)
	}
	switch from, isPeer := sender(ctx); {
	case !isPeer:
	case refused.GetCode() == refusal.Uninitialised:
		g.hurry()
	default:
		g.warnings.warn(from.id(), "refused a node that meant to reach someone else",
			"peer", from.node.GetName(), "address", from.node.GetAddress(),
			"peer_cluster", incoming(ctx, wire.MetadataCluster), "cluster", cluster.String(), "reason", refused.GetMessage())
	}
	return refused
}

// AdmitPeer is asked, after Admit, about each call to the Peer service. peers is nil while the node belongs
// to no cluster, and then every call is refused.
func (g *Gate) AdmitPeer(ctx context.Context, peers *Peers) error {
	from, isPeer := sender(ctx)
	switch {
	case !isPeer || incoming(ctx, wire.MetadataCluster) == "" || incoming(ctx, wire.MetadataNode) == "":
		return refusal.New(refusal.Invalid, "the Peer service is for nodes, which name a cluster, a node and themselves: clients use Data and Admin")
	case from.id() == g.self.ID():
		return refusal.New(refusal.Foreign, "the caller has this node's own ID: one data directory is a copy of the other")
	case peers == nil:
		return g.self.Uninitialised()
	}
	if refused := peers.version.check(ctx, from.node.GetName()); refused != nil {
		g.warnings.warn(from.id(), "refused a node whose build is too old", "reason", refused.GetMessage())
		return refused
	}
	return nil
}

// Credentials returns what a gRPC server needs in order to accept TLS with the node's certificates.
func (g *Gate) Credentials() credentials.TransportCredentials {
	return serverCredentials{credentials.NewTLS(nil), g}
}

// serverCredentials hands gRPC's handshakes to the node's certificates.
type serverCredentials struct {
	// TransportCredentials supplies the methods that a server has no use for.
	credentials.TransportCredentials
	gate *Gate
}

func (c serverCredentials) ServerHandshake(socket net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, caller, err := c.gate.self.Certs.Accept(socket)
	if caller.Refused != nil {
		c.gate.warnings.warn(0, "refused a connection", "address", socket.RemoteAddr().String(), "reason", caller.Refused.Error())
	}
	return conn, callerInfo{caller}, err
}

func (c serverCredentials) Clone() credentials.TransportCredentials { return c }

// callerInfo is how gRPC carries the verdict on a connection to each call on it.
type callerInfo struct{ certs.Caller }

func (callerInfo) AuthType() string { return "tls" }
