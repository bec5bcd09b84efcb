package peer

import (
	"context"
	"log/slog"
	"strconv"
	"strings"

	"google.golang.org/grpc/metadata"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
)

// Self is the node that this package speaks for.
type Self struct {
	Node *sharddpb.Node
	// Boot rises each time that the node starts.
	Boot uint64
	// Certs is nil unless the cluster uses TLS.
	Certs *certs.Store
	// Faults is nil unless failures are being injected.
	Faults *inject.Faults
	Logger *slog.Logger
	// Memory sizes the node's queues. The zero value is ample.
	Memory memory.Shares
	// Survivor is nil if the node takes no part in recoveries.
	Survivor Survivor
	// Stop ends the node, when a peer says that it is already running elsewhere. It may be nil.
	Stop func(error)
}

// ID returns the node's ID.
func (s Self) ID() base.NodeID { return base.NodeID(s.Node.GetId()) }

// The metadata that only peers send.
const (
	metadataSender   = "shardd-sender-bin"
	metadataProtocol = "shardd-protocol"
)

// Calling returns a context for a call to a node of a cluster. cluster is zero only when an empty
// node passes Init on.
func (s Self) Calling(ctx context.Context, cluster base.ClusterID, to base.NodeID) context.Context {
	md := metadata.Pairs(
		wire.MetadataNode, formatNode(to),
		metadataProtocol, strconv.Itoa(wire.ProtocolVersion),
		metadataClusterVersion, strconv.FormatUint(uint64(layout.ClusterVersionOf(s.Node)), 10),
		metadataGeneration, strconv.FormatUint(uint64(s.Standing().Generation), 10),
		metadataSender, string(card{s.Node, s.Boot}.pack()),
	)
	if !cluster.IsZero() {
		md.Set(wire.MetadataCluster, cluster.String())
	}
	return metadata.NewOutgoingContext(ctx, md)
}

func formatNode(id base.NodeID) string { return strconv.FormatUint(uint64(id), 10) }

func incoming(ctx context.Context, key string) string {
	if values := metadata.ValueFromIncomingContext(ctx, key); len(values) > 0 {
		return values[0]
	}
	return ""
}

// sender returns the node that made a call, unless a client made it.
func sender(ctx context.Context) (card, bool) {
	return unpackCard([]byte(incoming(ctx, metadataSender)))
}

// FromNode reports whether a node made a call. A request that a node has forwarded must go no further.
func FromNode(ctx context.Context) bool {
	_, isPeer := sender(ctx)
	return isPeer
}

// ClaimsNode reports whether a call says that a node made it, even if what it says is malformed.
func ClaimsNode(ctx context.Context) bool { return incoming(ctx, metadataSender) != "" }

// checkTarget refuses a call that was meant for anyone but this node of this cluster.
func (s Self) checkTarget(ctx context.Context, cluster base.ClusterID) *refusal.Error {
	name := s.Node.GetName()
	wantCluster, wantNode := incoming(ctx, wire.MetadataCluster), incoming(ctx, wire.MetadataNode)
	switch protocol := incoming(ctx, metadataProtocol); {
	case protocol != "" && protocol != strconv.Itoa(wire.ProtocolVersion):
		return refusal.New(refusal.Foreign, "node %s speaks protocol version %d, not %.20q: run the same version of shardd on both", name, wire.ProtocolVersion, protocol)
	case wantCluster != "" && !cluster.IsZero() && !strings.EqualFold(wantCluster, cluster.String()):
		return refusal.New(refusal.Foreign, "node %s belongs to cluster %s, not %.40q: check the addresses", name, cluster, wantCluster)
	case wantNode != "" && wantNode != formatNode(s.ID()):
		return refusal.New(refusal.Foreign, "node %s has ID %d, not %.20q: the node that had this address has moved or been erased", name, s.ID(), wantNode)
	case wantCluster != "" && cluster.IsZero():
		return s.Uninitialised()
	}
	return nil
}

// Uninitialised returns the refusal that the node gives while it belongs to no cluster.
func (s Self) Uninitialised() *refusal.Error {
	if !s.Standing().Halted.IsZero() {
		return s.Halted()
	}
	return refusal.New(refusal.Uninitialised, "node %s belongs to no cluster yet: run `shardctl init`, or check its --join list", s.Node.GetName())
}
