package peer

import (
	"context"
	"strconv"
	"sync/atomic"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
)

// metadataClusterVersion is the highest cluster version that a calling node can run. None means the first.
const metadataClusterVersion = "shardd-cluster-version"

// requiredVersion keeps out the nodes whose builds are too old for the cluster.
type requiredVersion struct{ inForce atomic.Uint32 }

// Require says which cluster version is in force.
func (p *Peers) Require(version base.ClusterVersion) { p.version.inForce.Store(uint32(version)) }

// check refuses the node that made a call if it cannot run the version in force.
func (v *requiredVersion) check(ctx context.Context, caller string) *refusal.Error {
	announced, _ := strconv.ParseUint(incoming(ctx, metadataClusterVersion), 10, 32) // None is the first.
	has, needs := base.ClusterVersionOf(uint32(announced)), base.ClusterVersion(v.inForce.Load())
	if has >= needs {
		return nil
	}
	return refusal.New(refusal.Foreign, "the cluster is at version %d, and the build of node %s has only cluster version %d: run a newer build",
		needs, caller, has)
}
