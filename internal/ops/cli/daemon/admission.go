package daemon

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/node"
	sharddpb "github.com/shardd/shardd/proto"
)

// admissionElections is how many election timeouts pass between two looks at the cluster's nodes.
const admissionElections = 5

// watchAdmission warns, once, of a node that has found its cluster and is not listed in it. That is
// the only sign of an address that the others cannot dial, since they never learn of the node.
func watchAdmission(ctx context.Context, n *node.Node, config node.Config) {
	interval := admissionElections * cmp.Or(config.ElectionTimeout, time.Second)
	// The first miss may come a moment after the node found the cluster.
	for misses := 0; misses < 2; {
		select {
		case <-time.After(interval):
		case <-ctx.Done():
			return
		}
		asking, cancel := context.WithTimeout(ctx, interval)
		nodes, err := n.Client().Admin().Nodes(asking)
		cancel()
		if ctx.Err() != nil || slices.ContainsFunc(nodes, func(s *sharddpb.NodeStatus) bool { return s.GetNode().GetAddress() == n.Address() }) {
			return
		}
		if why := refusal.From(err); why == nil || why.GetCode() != refusal.Uninitialised {
			misses++
		}
	}
	config.Logger.Warn("this node cannot find itself in `shardctl nodes`: check that the others can dial its address (--advertise, firewalls), and that `shardctl status` passes",
		"node", config.Name, "address", n.Address())
}
