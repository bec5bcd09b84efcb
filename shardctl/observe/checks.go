package observe

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/words"
)

// CheckLeader refuses an operation on a shard that has no live leader. While one may be about to
// report, the refusal is one that the caller retries.
func (v *View) CheckLeader(s *layout.Shard) *refusal.Error {
	if v.LeaderOf(s) != 0 {
		return nil
	}
	voters := layout.NodesOf(s.Config.Voters)
	if !v.NewlyElected() && !layout.Majority(voters, v.Live) {
		return refusal.New(refusal.Conflict, "shard %d has no leader, and cannot elect one without %s; "+
			"bring a majority of its nodes back first",
			s.Group, v.NameList(slices.DeleteFunc(voters, v.Live)))
	}
	if v.MayBeElecting(s) {
		return refusal.New(refusal.Unavailable, "shard %d has no leader yet; try again shortly", s.Group)
	}
	return refusal.New(refusal.Conflict, "shard %d has no leader; "+
		"\"shardctl replicas %d\" shows the state of its replicas", s.Group, s.Group)
}

// CheckTarget refuses a node that cannot take a replica of s, or its leadership.
func (v *View) CheckTarget(s *layout.Shard, node *sharddpb.Node) *refusal.Error {
	id := layout.IDOf(node)
	switch {
	case layout.BuildVersion(node, s.Space.Machine) == 0:
		return refusal.New(refusal.Conflict, "node %q lacks machine %q, which space %q needs; "+
			"run a build that has it there, or choose another node",
			node.GetName(), s.Space.Machine, s.Space.Name)
	case !v.Layout.Runs(node, s.Space.Machine):
		return refusal.New(refusal.Conflict, "node %q has version %d of machine %q, and space %q needs version %d; "+
			"run a newer build there, or choose another node",
			node.GetName(), layout.BuildVersion(node, s.Space.Machine),
			s.Space.Machine, s.Space.Name, v.Layout.InForce(s.Space.Machine))
	case !v.Live(id) && v.NewlyElected():
		return refusal.New(refusal.Unavailable, "the controller has not heard from node %q yet; try again shortly",
			node.GetName())
	case !v.Live(id):
		return refusal.New(refusal.Conflict, "node %q is dead or unreachable; start it, or choose a live node",
			node.GetName())
	case v.Leaving(id):
		return refusal.New(refusal.Conflict, "node %q is shutting down; choose a live node", node.GetName())
	case !s.HeldBy(id):
		return v.CheckIntake(node)
	}
	return nil
}

// CheckIntake refuses a node that is to be given no more replicas.
func (v *View) CheckIntake(node *sharddpb.Node) *refusal.Error {
	switch id := layout.IDOf(node); {
	case v.Layout.Drain(id) == pb.NodeRow_DRAIN_ALL:
		return refusal.New(refusal.Conflict, "node %q is draining or drained, and takes no replicas; undrain it, "+
			"or choose another node", node.GetName())
	case v.Peers.Condition(id).DiskFull:
		return refusal.New(refusal.Conflict, "the disk of node %q is full; free some space there, or choose another node",
			node.GetName())
	}
	return nil
}

// CheckNodes refuses a space for which too few usable nodes have the machine.
func (v *View) CheckNodes(machine string, replicas, usable int) *refusal.Error {
	var known []string
	var outdated []*sharddpb.Node
	having, closed := 0, 0
	for _, node := range v.Layout.Members {
		known = append(known, node.GetMachines()...)
		if v.Layout.Runs(node, machine) {
			having++
			if v.CheckIntake(node) != nil {
				closed++
			}
		} else if layout.BuildVersion(node, machine) != 0 {
			outdated = append(outdated, node)
		}
	}
	slices.Sort(known)
	switch {
	case replicas > base.MaxReplicas:
		return refusal.New(refusal.Invalid, "a shard has at most %d replicas, not %d", base.MaxReplicas, replicas)
	case len(v.Layout.Members) == 0 || (usable < having-closed && v.NewlyElected()):
		return WhyTooSoon()
	case usable < replicas && len(outdated) > 0:
		return refusal.New(refusal.Conflict, "the space needs %s with version %d of machine %q, and %s; "+
			"restart each with a newer build, or lower --replicas",
			words.Count(replicas, "live node"), v.Layout.InForce(machine), machine, layout.BuildsText(outdated, machine))
	case having == 0 || machine == layout.MachineName:
		return refusal.New(refusal.NotFound, "no node has machine %s; the nodes have %q: choose one of those, "+
			"or run servers that pass the machine to shardd.Main", words.Quote(machine), slices.Compact(known))
	case usable < replicas && closed > 0:
		return refusal.New(refusal.Conflict, "the space needs %s with machine %q, and the cluster has %d, "+
			"leaving out %d that drain or have a full disk; start more nodes, or lower --replicas",
			words.Count(replicas, "live node"), machine, usable, closed)
	case usable < replicas:
		return refusal.New(refusal.Conflict, "the space needs %s with machine %q, and the cluster has %d; "+
			"start more nodes, or lower --replicas",
			words.Count(replicas, "live node"), machine, usable)
	}
	return nil
}

// WhyTooSoon returns the refusal of a request that a newly elected leader cannot judge yet.
func WhyTooSoon() *refusal.Error {
	return refusal.New(refusal.Unavailable, "the controller has not heard from every node yet; try again shortly")
}
