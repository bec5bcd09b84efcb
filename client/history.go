package client

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// history says which nodes a client may use: those of one cluster that no recovery has left behind.
// Lost nodes that reach only each other still acknowledge writes, and only their clients can know
// better. A history forgets nothing, so they stay refused while every recovered node is down.
type history struct {
	// cluster is set by the first node that has one, and then never changes.
	cluster base.ClusterID
	// generation is the highest that an accepted node has shown, and banned is all that they ban.
	generation base.Generation
	banned     []uint64
	// settled is the bans of the recoveries that have finished. Every node of that generation, or of one that
	// follows from it, has them all. It leaves out those of halted nodes, which the others may have yet to store.
	settled []uint64
}

func clusterOf(hello *sharddpb.HelloResponse) (cluster base.ClusterID) {
	copy(cluster[:], hello.GetCluster())
	return cluster
}

func (h *history) bans(node base.NodeID) bool { return slices.Contains(h.banned, uint64(node)) }

// check returns why the node that gave a hello must not be used, or nil. While the client has no
// cluster, it accepts a node that has none either.
func (h *history) check(p peer) error {
	cluster := clusterOf(p.hello)
	// A halted survivor is still in the old generation, and is needed to finish the recovery.
	behind := base.Generation(p.hello.GetGeneration()) < h.generation && !p.hello.GetHalted()
	switch version := p.hello.GetProtocolVersion(); {
	case version != wire.ProtocolVersion:
		return refusal.New(refusal.Foreign,
			"the node at %s speaks protocol version %d, and this client version %d: upgrade the older of the two",
			p.address, version, wire.ProtocolVersion)
	case h.cluster.IsZero():
		return nil
	case cluster.IsZero():
		return refusal.New(refusal.Uninitialised, "the node at %s has not joined this client's cluster, %s", p.address, h.cluster)
	case cluster != h.cluster:
		return refusal.New(refusal.Foreign, "the node at %s belongs to another cluster, %s, and this client to %s: "+
			"check the endpoints, or dial again if the cluster was replaced", p.address, cluster, h.cluster)
	case h.bans(p.id()) || behind:
		return refusal.New(refusal.Foreign, "the cluster has been recovered without node %q at %s, "+
			"and what is written there is lost: stop it", p.name(), p.address)
	case base.Generation(p.hello.GetGeneration()) >= h.generation && !p.bansAll(h.settled):
		return refusal.New(refusal.Foreign, "node %q at %s and the nodes that this client uses have each been recovered "+
			"without the other, so their data differs: stop one side", p.name(), p.address)
	}
	return nil
}

func (p peer) bansAll(nodes []uint64) bool {
	return !slices.ContainsFunc(nodes, func(node uint64) bool { return !slices.Contains(p.hello.GetBanned(), node) })
}

// recoveredApart reports whether two nodes of a cluster are on sides that were each recovered without the other.
func recoveredApart(a, b peer) bool {
	if a.hello.GetHalted() || b.hello.GetHalted() {
		// Interrupted recoveries can leave the survivors of one side with different bans.
		return a.bans(b) && b.bans(a)
	}
	return !a.bansAll(b.hello.GetBanned()) && !b.bansAll(a.hello.GetBanned())
}

// extend takes in a hello that has passed check. It reports whether that told of a recovery which
// the history did not have.
func (h *history) extend(hello *sharddpb.HelloResponse) (recovered bool) {
	h.cluster = clusterOf(hello)
	if generation := base.Generation(hello.GetGeneration()); generation > h.generation {
		h.generation, recovered = generation, true
	}
	if !hello.GetHalted() {
		h.settled = hello.GetBanned()
	}
	for _, node := range hello.GetBanned() {
		if !h.bans(base.NodeID(node)) {
			h.banned, recovered = append(h.banned, node), true
		}
	}
	return recovered
}
