package shardctl

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/words"
)

// upgradeWindow bounds the shards that are told to upgrade in one tick, since each wakes and syncs.
const upgradeWindow = 256

var upgradeRules = kindRules{
	drive:     func(r *run) driver { return &upgradeDriver{run: r} },
	committed: alwaysCommitted,
	tooLate:   "some shards may be at the new version already, and a version never goes down",
}

// upgradeDriver orders shards to take a version, until all that have a majority have done so.
type upgradeDriver struct {
	*run
	// recount is when it next looks at the shards.
	recount observe.Tick
}

// Upgrade starts an operation that raises a machine's version in all its shards, or the cluster's in
// every shard. It holds none of them: a split copies the version, and a merge takes the higher.
func (c *Controller) Upgrade(req *sharddpb.UpgradeRequest, reply Reply) {
	c.enqueue(request{id: req.GetRequestId(), dryRun: req.GetDryRun(), reply: reply, plan: planWith(planUpgrade, req)})
}

func planUpgrade(e *env, d *layout.Draft, req *sharddpb.UpgradeRequest) (layout.Operation, *refusal.Error) {
	switch {
	case req.GetCluster() && (req.GetMachine() != "" || req.GetVersion() != 0):
		return layout.Operation{}, refusal.New(refusal.Invalid, "an upgrade of the cluster takes no machine and no version")
	case req.GetCluster() && req.GetHold():
		return planHold(e, d)
	case req.GetCluster():
		return planClusterUpgrade(e, d)
	case req.GetHold():
		return layout.Operation{}, refusal.New(refusal.Invalid, "only the cluster version can be held, "+
			"since a machine's never rises by itself")
	default:
		return planMachineUpgrade(e, d, req.GetMachine(), base.Version(req.GetVersion()))
	}
}

func planMachineUpgrade(e *env, d *layout.Draft, machine string, version base.Version) (layout.Operation, *refusal.Error) {
	l := e.Layout
	_, highest := l.Builds(machine)
	inForce, shards := l.InForce(machine), l.ShardsOf(machine)
	version = cmp.Or(version, max(highest, inForce))
	// A node that has the machine may be given a shard of it at any time.
	unable := slices.DeleteFunc(slices.Clone(l.Members), func(node *sharddpb.Node) bool {
		v := layout.BuildVersion(node, machine)
		return v >= version || v == 0 &&
			!slices.ContainsFunc(shards, func(s *layout.Shard) bool { return s.HeldBy(layout.IDOf(node)) })
	})
	switch {
	case e.admissions.pending() || e.NewlyElected() && len(unable) > 0:
		return layout.Operation{}, refusal.New(refusal.Unavailable, "the controller has yet to record what every "+
			"node runs; try again shortly")
	case machine == layout.MachineName || highest == 0 && len(shards) == 0:
		return layout.Operation{}, refusal.New(refusal.NotFound, "no node has machine %s; "+
			"\"shardctl machines\" lists them", words.Quote(machine))
	case version < inForce:
		return layout.Operation{}, refusal.New(refusal.Conflict, "machine %q is at version %d, "+
			"and a version never goes down; to undo a change, release a later version without it", machine, inForce)
	case len(unable) > 0 && version == inForce:
		return layout.Operation{}, refusal.New(refusal.Conflict, "machine %q is at version %d, "+
			"and a version never goes down, but %s; restart each with a build that has version %[2]d",
			machine, version, layout.BuildsText(unable, machine))
	case len(unable) > 0:
		return layout.Operation{}, refusal.New(refusal.Conflict, "not every node can run version %d of machine %q: "+
			"%s; restart each with a build that can, or remove it",
			version, machine, layout.BuildsText(unable, machine))
	}
	for _, op := range l.Operations.Running {
		if op.GetMachine() == machine && base.Version(op.GetVersion()) == version {
			return op, nil
		}
	}
	if refused := d.CheckRoom(); refused != nil {
		return layout.Operation{}, refused
	}
	d.PutInForce(machine, version)
	plan := fmt.Sprintf("upgrade machine %q to version %d, in %s", machine, version, words.Count(len(shards), "shard"))
	if version == inForce {
		plan = fmt.Sprintf("keep machine %q at version %d, in %s", machine, version, words.Count(len(shards), "shard"))
	}
	op := layout.NewOperation(layout.KindUpgrade, base.Space{}, 0, len(shards), plan)
	op.Machine, op.Version = machine, uint32(version)
	return op, nil
}

// advance looks at all of the machine's shards, once a tick.
func (r *upgradeDriver) advance(_ *layout.Draft, op layout.Operation) layout.Operation {
	if r.Ticks < r.recount {
		return op
	}
	r.recount = r.Ticks + 1
	machine, version := op.GetMachine(), base.Version(op.GetVersion())
	upgrade := &pb.Upgrade{Version: op.GetVersion()}
	if machine == layout.MachineName {
		upgrade = &pb.Upgrade{Format: op.GetVersion()}
	}
	behind := slices.DeleteFunc(r.Layout.ShardsOf(machine), func(s *layout.Shard) bool { return r.reached(s, upgrade) })
	var obstacle, lost string
	ordered, hopeless := 0, 0
	for _, s := range behind {
		if reason := r.Lost(s); reason != "" {
			lost, hopeless = reason, hopeless+1
		} else if why := r.obstacle(s, machine, version); why != "" {
			obstacle = cmp.Or(obstacle, why)
		} else if ordered < upgradeWindow {
			ordered++
			r.orders.once(s, &pb.Order{Wish: &pb.Order_Upgrade{Upgrade: upgrade}})
		}
	}
	switch {
	case len(behind) == 0:
		return op.Done()
	case len(behind) == hopeless:
		return op.Failed(fmt.Sprintf("%s; version %d is in force in every shard that has a majority", lost, version))
	}
	r.waiting(max(0, int(op.GetStatus().GetSteps())-len(behind)), "%s",
		cmp.Or(obstacle, "waiting for "+words.Count(len(behind), "shard")))
	return op
}

// reached reports whether all of a shard's recorded span has had an upgrade. A report from a later
// epoch may not cover it: a half that was split off before the upgrade has no row yet.
func (r *upgradeDriver) reached(s *layout.Shard, upgrade *pb.Upgrade) bool {
	report := r.ReportOf(s)
	raised := report != nil && report.GetVersion() >= upgrade.GetVersion() &&
		max(report.GetFormat(), 1) >= upgrade.GetFormat()
	return raised && base.Epoch(report.GetShard().GetEpoch()) <= s.Epoch
}

// obstacle says what a shard must wait for, or returns "". A live node that has gone back to an
// older build still serves the shard, and would have to park it.
func (r *upgradeDriver) obstacle(s *layout.Shard, machine string, version base.Version) string {
	for _, m := range s.Config.Members() {
		if r.Answers(s, m.Node) && layout.BuildVersion(r.Layout.Nodes[m.Node].GetNode(), machine) < version {
			return fmt.Sprintf("waiting for %s to be restarted with a build that has version %d",
				r.NodeName(m.Node), version)
		}
	}
	if leader, ok := s.Config.On(r.LeaderOf(s)); !ok || r.WhyParked(s, leader) != "" {
		return fmt.Sprintf("waiting for shard %d to have a leader that is not parked", s.Group)
	}
	if machine == layout.MachineName && r.ReportOf(s).GetDispute() != "" {
		return fmt.Sprintf("waiting for the replicas of shard %d to agree", s.Group)
	}
	return ""
}

func planClusterUpgrade(e *env, d *layout.Draft) (layout.Operation, *refusal.Error) {
	l := e.Layout
	_, highest := l.Builds(layout.MachineName)
	version := max(base.ClusterVersion(highest), l.ClusterVersion())
	older := l.OlderThan(version)
	switch {
	case e.admissions.pending() || len(l.Members) == 0 || e.NewlyElected() && len(older) > 0:
		return layout.Operation{}, refusal.New(refusal.Unavailable, "the controller has yet to record what every "+
			"node runs; try again shortly")
	case len(older) > 0:
		return layout.Operation{}, refusal.New(refusal.Conflict, "cluster version %d needs a newer build on %s; "+
			"restart each with it, or remove it",
			version, strings.Join(older, ", "))
	}
	if op := e.Layout.RaisingCluster(); op.Exists() && op.GetVersion() == uint32(version) {
		return op, nil
	}
	if refused := d.CheckRoom(); refused != nil {
		return layout.Operation{}, refused
	}
	d.PutClusterVersion(version, false)
	return newClusterUpgrade(e.Layout, version), nil
}

func planHold(e *env, d *layout.Draft) (layout.Operation, *refusal.Error) {
	if len(e.Layout.Members) == 0 {
		return layout.Operation{}, refusal.New(refusal.Unavailable, "the cluster is still being founded; try again shortly")
	}
	version := e.Layout.ClusterVersion()
	d.PutClusterVersion(version, true)
	return layout.NewOperation(layout.KindUpgrade, base.Space{}, 0, 1,
		fmt.Sprintf("hold the cluster at version %d", version)).Done(), nil
}

func newClusterUpgrade(l *layout.Layout, version base.ClusterVersion) layout.Operation {
	shards := len(slices.Collect(l.AllShards()))
	plan := fmt.Sprintf("raise the cluster to version %d, in %s", version, words.Count(shards, "shard"))
	if version == l.ClusterVersion() {
		plan = fmt.Sprintf("keep the cluster at version %d, in %s", version, words.Count(shards, "shard"))
	}
	op := layout.NewOperation(layout.KindUpgrade, base.Space{}, 0, shards, plan)
	op.Machine, op.Version = layout.MachineName, uint32(version)
	return op
}
