package shardctl

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// The cluster version is kept as the version of the controller's own machine. The first release
// already stores such rows and passes nodes' versions on, and never rewrites this row, so neither the
// version nor a hold is lost when a node of that release leads.

// Announce adds to a node's description that its build can run a cluster version.
func Announce(node *sharddpb.Node, version base.ClusterVersion) {
	if version > base.ClusterV1 {
		node.Versions = append(node.Versions, &sharddpb.MachineVersion{Machine: machineName, Version: uint32(version)})
	}
}

// ClusterVersionOf returns the highest cluster version that a node has announced.
func ClusterVersionOf(node *sharddpb.Node) base.ClusterVersion {
	return base.ClusterVersion(buildVersion(node, machineName))
}

// ClusterVersion returns the version in force, as this node's copy of the layout has it.
func (c *Controller) ClusterVersion() base.ClusterVersion { return c.layout.clusterVersion() }

// clusterVersion is recorded before any shard is raised, so no shard's format is above it.
func (l *layout) clusterVersion() base.ClusterVersion {
	return base.ClusterVersionOf(l.machines[machineName].GetVersion())
}

func (l *layout) clusterVersionHeld() bool { return l.machines[machineName].GetHeld() }

// olderThan returns the members whose builds cannot run a cluster version.
func (l *layout) olderThan(version base.ClusterVersion) (names []string) {
	for _, node := range l.members {
		if ClusterVersionOf(node) < version {
			names = append(names, node.GetName())
		}
	}
	slices.Sort(names)
	return names
}

func (d *draft) putClusterVersion(version base.ClusterVersion, held bool) {
	d.putMachine(&pb.MachineRow{Name: machineName, Version: uint32(version), Held: held})
}

// readiness is how long the cluster has been able to run this node's newest version. Every node keeps
// it, so that a change of leader does not start the wait again.
type readiness struct {
	// since is the last tick at which some member could not run it, or an operator held it back.
	since tick
}

// tick looks at the layout once for each tick.
func (r *readiness) tick(l *layout, newest base.ClusterVersion, now tick) {
	if len(l.members) == 0 || !l.mayRiseTo(newest) {
		r.since = now
	}
}

// untilRise returns how much longer the cluster must be ready before its version rises by itself.
func (v *view) untilRise() tick {
	return max(0, v.readiness.since+v.ticksIn(v.settings.RiseAfter)-v.ticks)
}

// clusterUpgrader raises the cluster version unasked, and the shards' formats with it.
type clusterUpgrader struct {
	*env
	// oldFormatSeen is set from a report of a shard below the cluster version until that is looked into.
	oldFormatSeen bool
}

func (u *clusterUpgrader) noteReport(report *pb.Report) {
	if report.GetLeading() && base.ClusterVersionOf(report.GetFormat()) < u.layout.clusterVersion() {
		u.oldFormatSeen = true
	}
}

// maintain starts a new cluster at the newest version, raises an old one whose time has come, and brings
// along shards that a recovery made in an older format.
func (u *clusterUpgrader) maintain(d *draft) {
	l, newest := u.layout, ClusterVersionOf(u.node)
	switch {
	case len(l.nodes) == 0 && l.clusterVersion() < newest:
		d.putClusterVersion(newest, false)
	case l.raisingCluster().exists():
	case u.untilRise() == 0 && l.mayRiseTo(newest) && !u.admissions.pending():
		d.putClusterVersion(newest, false)
		d.start(newClusterUpgrade(l, newest).automatic("every node has had a build that can run it for " + u.settings.RiseAfter.String()))
	case u.oldFormatSeen:
		u.oldFormatSeen = false
		if slices.ContainsFunc(slices.Collect(l.allShards()), u.ledInOldFormat) {
			d.start(newClusterUpgrade(l, l.clusterVersion()).automatic("a shard is in an older format"))
		}
	}
}

// mayRiseTo reports whether the cluster is below a version that every member can run, and is not held there.
func (l *layout) mayRiseTo(version base.ClusterVersion) bool {
	return l.clusterVersion() < version && !l.clusterVersionHeld() && len(l.olderThan(version)) == 0
}

func (u *clusterUpgrader) ledInOldFormat(s *shard) bool {
	return u.leaderOf(s) != 0 && base.ClusterVersionOf(u.reportOf(s).GetFormat()) < u.layout.clusterVersion()
}

// raisingCluster returns the running operation that raises the shards' formats, if there is one.
func (l *layout) raisingCluster() operation {
	for _, op := range l.operations.running {
		if op.GetMachine() == machineName {
			return op
		}
	}
	return operation{}
}

func newClusterUpgrade(l *layout, version base.ClusterVersion) operation {
	shards := len(slices.Collect(l.allShards()))
	plan := fmt.Sprintf("raise the cluster to version %d, in %s", version, count(shards, "shard"))
	if version == l.clusterVersion() {
		plan = fmt.Sprintf("keep the cluster at version %d, in %s", version, count(shards, "shard"))
	}
	op := newOperation(kindUpgrade, base.Space{}, 0, shards, plan)
	op.Machine, op.Version = machineName, uint32(version)
	return op
}

func planClusterUpgrade(e *env, d *draft) (operation, *refusal.Error) {
	l := e.layout
	_, highest := l.builds(machineName)
	version := max(base.ClusterVersion(highest), l.clusterVersion())
	older := l.olderThan(version)
	switch {
	case e.admissions.pending() || len(l.members) == 0 || e.newlyElected() && len(older) > 0:
		return operation{}, refusal.New(refusal.Unavailable, "the controller has yet to record what every node runs; try again shortly")
	case len(older) > 0:
		return operation{}, refusal.New(refusal.Conflict, "cluster version %d needs a newer build on %s; restart each with it, or remove it",
			version, strings.Join(older, ", "))
	}
	if op := e.layout.raisingCluster(); op.exists() && op.GetVersion() == uint32(version) {
		return op, nil
	}
	if refused := d.checkRoom(); refused != nil {
		return operation{}, refused
	}
	d.putClusterVersion(version, false)
	return newClusterUpgrade(e.layout, version), nil
}

func planHold(e *env, d *draft) (operation, *refusal.Error) {
	if len(e.layout.members) == 0 {
		return operation{}, refusal.New(refusal.Unavailable, "the cluster is still being founded; try again shortly")
	}
	version := e.layout.clusterVersion()
	d.putClusterVersion(version, true)
	return newOperation(kindUpgrade, base.Space{}, 0, 1, fmt.Sprintf("hold the cluster at version %d", version)).done(), nil
}

// clusterVersionNotes says what keeps the cluster from this node's newest version, if anything does.
func (r *reporter) clusterVersionNotes() []string {
	l, newest := r.layout, ClusterVersionOf(r.view.node)
	if l.clusterVersion() >= newest || len(l.members) == 0 {
		return nil
	}
	why := fmt.Sprintf(`it rises in %v, or at once with "shardctl upgrade --cluster"`, r.view.duration(r.view.untilRise()).Round(time.Minute))
	if older := l.olderThan(newest); len(older) > 0 {
		why = "that needs a newer build on " + strings.Join(older, ", ")
	} else if l.clusterVersionHeld() {
		why = `it is held, and "shardctl upgrade --cluster" raises it`
	}
	return []string{fmt.Sprintf("the cluster is at version %d, and not yet at %d: %s", l.clusterVersion(), newest, why)}
}
