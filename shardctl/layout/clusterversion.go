package layout

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// The cluster version is kept as the version of the controller's own machine. The first release
// already stores such rows and passes nodes' versions on, and never rewrites this row, so neither the
// version nor a hold is lost when a node of that release leads.

// Announce adds to a node's description that its build can run a cluster version.
func Announce(node *sharddpb.Node, version base.ClusterVersion) {
	if version > base.ClusterV1 {
		node.Versions = append(node.Versions, &sharddpb.MachineVersion{Machine: MachineName, Version: uint32(version)})
	}
}

// ClusterVersionOf returns the highest cluster version that a node has announced.
func ClusterVersionOf(node *sharddpb.Node) base.ClusterVersion {
	return base.ClusterVersion(BuildVersion(node, MachineName))
}

// ClusterVersion is recorded before any shard is raised, so no shard's format is above it.
func (l *Layout) ClusterVersion() base.ClusterVersion {
	return base.ClusterVersionOf(l.machines[MachineName].GetVersion())
}

// ClusterVersionHeld reports whether an operator keeps the cluster version from rising by itself.
func (l *Layout) ClusterVersionHeld() bool { return l.machines[MachineName].GetHeld() }

// OlderThan returns the members whose builds cannot run a cluster version.
func (l *Layout) OlderThan(version base.ClusterVersion) (names []string) {
	for _, node := range l.Members {
		if ClusterVersionOf(node) < version {
			names = append(names, node.GetName())
		}
	}
	slices.Sort(names)
	return names
}

// PutClusterVersion records the cluster version, and whether it is held.
func (d *Draft) PutClusterVersion(version base.ClusterVersion, held bool) {
	d.putMachine(&pb.MachineRow{Name: MachineName, Version: uint32(version), Held: held})
}

// MayRiseTo reports whether the cluster is below a version that every member can run, and is not held there.
func (l *Layout) MayRiseTo(version base.ClusterVersion) bool {
	return l.ClusterVersion() < version && !l.ClusterVersionHeld() && len(l.OlderThan(version)) == 0
}

// RaisingCluster returns the running operation that raises the shards' formats, if there is one.
func (l *Layout) RaisingCluster() Operation {
	for _, op := range l.Operations.Running {
		if op.GetMachine() == MachineName {
			return op
		}
	}
	return Operation{}
}
