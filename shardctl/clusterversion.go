package shardctl

import (
	"cmp"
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
	return base.ClusterVersion(built(node, machineName))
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
	if l.clusterVersion() >= newest || l.clusterVersionHeld() || len(l.members) == 0 || len(l.olderThan(newest)) > 0 {
		r.since = now
	}
}

// tendClusterVersion starts a new cluster at the newest version, raises an old one whose time has come,
// and brings along shards that a recovery made in an older format. It reports whether it wrote anything.
func (c *Controller) tendClusterVersion(d *draft) bool {
	l, newest := c.layout, ClusterVersionOf(c.opts.Self)
	waited := c.ticks-c.readiness.since >= c.ticksIn(c.opts.Balancing.RiseAfter)
	switch {
	case len(l.nodes) == 0 && l.clusterVersion() < newest:
		d.putClusterVersion(newest, false)
	case c.raisingCluster().exists():
		return false
	case waited && l.clusterVersion() < newest && !l.clusterVersionHeld() && len(l.olderThan(newest)) == 0 && len(c.lead.joining) == 0:
		d.putClusterVersion(newest, false)
		d.start(c.newClusterUpgrade(newest).automatic("every node has had a build that can run it for " + c.opts.Balancing.RiseAfter.String()))
	case c.lead.oldFormatSeen:
		c.lead.oldFormatSeen = false
		if !slices.ContainsFunc(slices.Collect(l.allShards()), c.ledInOldFormat) {
			return false
		}
		d.start(c.newClusterUpgrade(l.clusterVersion()).automatic("a shard is in an older format"))
	default:
		return false
	}
	return true
}

func (c *Controller) ledInOldFormat(s *shard) bool {
	return c.leaderOf(s) != 0 && base.ClusterVersionOf(c.reportOf(s).GetFormat()) < c.layout.clusterVersion()
}

// raisingCluster returns the running operation that raises the shards' formats, if there is one.
func (c *Controller) raisingCluster() operation {
	for _, op := range c.layout.operations.running {
		if op.GetMachine() == machineName {
			return op
		}
	}
	return operation{}
}

func (c *Controller) newClusterUpgrade(version base.ClusterVersion) operation {
	shards := len(slices.Collect(c.layout.allShards()))
	plan := fmt.Sprintf("raise the cluster to version %d, in %s", version, count(shards, "shard"))
	if version == c.layout.clusterVersion() {
		plan = fmt.Sprintf("keep the cluster at version %d, in %s", version, count(shards, "shard"))
	}
	op := newOperation(kindUpgrade, base.Space{}, 0, shards, plan)
	op.Machine, op.Version = machineName, uint32(version)
	return op
}

func (c *Controller) planClusterUpgrade(d *draft) (operation, *refusal.Error) {
	l := c.layout
	_, highest := l.builds(machineName)
	version := max(base.ClusterVersion(highest), l.clusterVersion())
	older := l.olderThan(version)
	switch {
	case len(c.lead.joining) > 0 || len(l.members) == 0 || c.fresh() && len(older) > 0:
		return operation{}, refusal.New(refusal.Unavailable, "the controller has yet to record what every node runs; try again shortly")
	case len(older) > 0:
		return operation{}, refusal.New(refusal.Conflict, "cluster version %d needs a newer build on %s; restart each with it, or remove it",
			version, strings.Join(older, ", "))
	}
	if op := c.raisingCluster(); op.exists() && op.GetVersion() == uint32(version) {
		return op, nil
	}
	if refused := c.checkRoom(d); refused != nil {
		return operation{}, refused
	}
	d.putClusterVersion(version, false)
	return c.newClusterUpgrade(version), nil
}

func (c *Controller) planHold(d *draft) (operation, *refusal.Error) {
	if len(c.layout.members) == 0 {
		return operation{}, refusal.New(refusal.Unavailable, "the cluster is still being founded; try again shortly")
	}
	version := c.layout.clusterVersion()
	d.putClusterVersion(version, true)
	return newOperation(kindUpgrade, base.Space{}, 0, 1, fmt.Sprintf("hold the cluster at version %d", version)).done(), nil
}

// clusterVersionNotes says what keeps the cluster from this node's newest version, if anything does.
func (c *Controller) clusterVersionNotes() []string {
	l, newest := c.layout, ClusterVersionOf(c.opts.Self)
	if l.clusterVersion() >= newest || len(l.members) == 0 {
		return nil
	}
	left := c.duration(max(0, c.readiness.since+c.ticksIn(c.opts.Balancing.RiseAfter)-c.ticks))
	var why string
	if older := l.olderThan(newest); len(older) > 0 {
		why = "that needs a newer build on " + strings.Join(older, ", ")
	} else if l.clusterVersionHeld() {
		why = `it is held, and "shardctl upgrade --cluster" raises it`
	}
	why = cmp.Or(why, fmt.Sprintf(`it rises in %v, or at once with "shardctl upgrade --cluster"`, left.Round(time.Minute)))
	return []string{fmt.Sprintf("the cluster is at version %d, and not yet at %d: %s", l.clusterVersion(), newest, why)}
}
