package shardctl

import (
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// These find what a request names, or refuse it. A refusal that waiting would cure is Unavailable or
// Busy, which callers retry. Any other says what the operator must do.

func (l *layout) findShard(group base.GroupID) (*shard, *refusal.Error) {
	s := l.shards[group]
	switch {
	case s == nil && group == base.ControllerGroup:
		return nil, refusal.New(refusal.Unavailable, "the controller is still starting; try again shortly")
	case s == nil:
		return nil, refusal.New(refusal.NotFound, "there is no shard %d; \"shardctl shards\" lists them", group)
	case s.space.gone:
		return nil, refusal.New(refusal.NotFound, "shard %d was dropped with space %q", group, s.Space.Name)
	case s.merged:
		return nil, refusal.New(refusal.NotFound, "shard %d was merged into its left neighbour; \"shardctl shards %s\" lists those that remain", group, s.Space.Name)
	}
	return s, nil
}

// idleShard returns a shard that no operation holds. If an automatic one does, it is asked to give
// way, and the refusal is one that the caller retries.
func idleShard(e *env, d *draft, group base.GroupID) (*shard, *refusal.Error) {
	s, refused := e.layout.findShard(group)
	if refused != nil {
		return nil, refused
	}
	switch op := e.layout.operations.holderOf(group, s.Space.ID); {
	case op.GetAutomatic():
		if !d.dryRun {
			e.balancer.reserve(s.Group)
			e.wake()
		}
		return nil, refusal.New(refusal.Busy, "the balancer is working on shard %d, in operation %d (%s); try again shortly",
			group, op.id(), op.GetStatus().GetPlan())
	case op.exists():
		return nil, refusal.New(refusal.Conflict, "shard %d is busy with operation %d (%s); wait for it with \"shardctl ops wait %d\"",
			group, op.id(), op.GetStatus().GetPlan(), op.id())
	}
	return s, nil
}

// checkLeader refuses an operation on a shard that has no live leader. While one may be about to
// report, the refusal is one that the caller retries.
func (v *view) checkLeader(s *shard) *refusal.Error {
	if v.leaderOf(s) != 0 {
		return nil
	}
	voters := nodesOf(s.Config.Voters)
	if !v.newlyElected() && !majority(voters, v.Live) {
		return refusal.New(refusal.Conflict, "shard %d has no leader, and cannot elect one without %s; bring a majority of its nodes back first",
			s.Group, v.nameList(slices.DeleteFunc(voters, v.Live)))
	}
	if v.mayBeElecting(s) {
		return refusal.New(refusal.Unavailable, "shard %d has no leader yet; try again shortly", s.Group)
	}
	return refusal.New(refusal.Conflict, "shard %d has no leader; \"shardctl replicas %d\" shows the state of its replicas", s.Group, s.Group)
}

func (l *layout) findNode(name string) (*sharddpb.Node, *refusal.Error) {
	if node := l.member(name); node != nil {
		return node, nil
	}
	return nil, refusal.New(refusal.NotFound, "there is no node %s; \"shardctl nodes\" lists them", quote(name))
}

// checkTarget refuses a node that cannot take a replica of s, or its leadership.
func (v *view) checkTarget(s *shard, node *sharddpb.Node) *refusal.Error {
	id := idOf(node)
	switch {
	case buildVersion(node, s.Space.Machine) == 0:
		return refusal.New(refusal.Conflict, "node %q lacks machine %q, which space %q needs; run a build that has it there, or choose another node",
			node.GetName(), s.Space.Machine, s.Space.Name)
	case !v.layout.runs(node, s.Space.Machine):
		return refusal.New(refusal.Conflict, "node %q has version %d of machine %q, and space %q needs version %d; run a newer build there, or choose another node",
			node.GetName(), buildVersion(node, s.Space.Machine), s.Space.Machine, s.Space.Name, v.layout.inForce(s.Space.Machine))
	case !v.Live(id) && v.newlyElected():
		return refusal.New(refusal.Unavailable, "the controller has not heard from node %q yet; try again shortly", node.GetName())
	case !v.Live(id):
		return refusal.New(refusal.Conflict, "node %q is dead or unreachable; start it, or choose a live node", node.GetName())
	case v.Leaving(id):
		return refusal.New(refusal.Conflict, "node %q is shutting down; choose a live node", node.GetName())
	case !s.heldBy(id):
		return v.checkIntake(node)
	}
	return nil
}

// checkIntake refuses a node that is to be given no more replicas.
func (v *view) checkIntake(node *sharddpb.Node) *refusal.Error {
	switch id := idOf(node); {
	case v.layout.drain(id) == pb.NodeRow_DRAIN_ALL:
		return refusal.New(refusal.Conflict, "node %q is draining or drained, and takes no replicas; undrain it, or choose another node", node.GetName())
	case v.peers.condition(id).diskFull:
		return refusal.New(refusal.Conflict, "the disk of node %q is full; free some space there, or choose another node", node.GetName())
	}
	return nil
}

func (l *layout) findSpace(name string) (*space, *refusal.Error) {
	if s := l.named[name]; s != nil && s.hidden() {
		return nil, l.whyHidden(refusal.NotFound, s)
	} else if s != nil {
		return s, nil
	}
	return nil, refusal.New(refusal.NotFound, "there is no space %s; \"shardctl space list\" lists them", quote(name))
}

func checkKey(what string, key []byte) *refusal.Error {
	if len(key) <= base.MaxKeyBytes {
		return nil
	}
	return refusal.New(refusal.Invalid, "%s has %d bytes, and the limit for a key is %d", what, len(key), base.MaxKeyBytes)
}

// findSpaces returns the space of that name or, if it is empty, all that users see.
func (l *layout) findSpaces(name string) ([]*space, *refusal.Error) {
	if name == "" {
		return l.shownSpaces(), nil
	}
	in, refused := l.findSpace(name)
	return []*space{in}, refused
}

func (l *layout) findOperation(id base.OpID) (operation, *refusal.Error) {
	switch op := l.operations.byID[id]; {
	case op.exists():
		return op, nil
	case id != 0 && id <= l.counters.operation:
		return op, refusal.New(refusal.NotFound, "operation %d has ended, and only the last %d are remembered", id, keptOperations)
	default:
		return op, refusal.New(refusal.NotFound, "there is no operation %d; \"shardctl ops\" lists them", id)
	}
}

func checkSpaceName(name string) *refusal.Error {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_."
	switch {
	case name == "":
		return refusal.New(refusal.Invalid, "a space needs a name")
	case len(name) > base.MaxNameBytes:
		return refusal.New(refusal.Invalid, "the space's name has %d bytes, and the limit is %d", len(name), base.MaxNameBytes)
	case strings.Trim(name, allowed) != "" || name[0] == '_' || name[0] == '-':
		return refusal.New(refusal.Invalid, "%s cannot name a space: use ASCII letters, digits, '-', '_' and '.', and do not start with '_' or '-'", quote(name))
	}
	return nil
}

// checkNodes refuses a space for which too few usable nodes have the machine.
func (v *view) checkNodes(machine string, replicas, usable int) *refusal.Error {
	var known []string
	var outdated []*sharddpb.Node
	having, closed := 0, 0
	for _, node := range v.layout.members {
		known = append(known, node.GetMachines()...)
		if v.layout.runs(node, machine) {
			having++
			if v.checkIntake(node) != nil {
				closed++
			}
		} else if buildVersion(node, machine) != 0 {
			outdated = append(outdated, node)
		}
	}
	slices.Sort(known)
	switch {
	case replicas > base.MaxReplicas:
		return refusal.New(refusal.Invalid, "a shard has at most %d replicas, not %d", base.MaxReplicas, replicas)
	case len(v.layout.members) == 0 || (usable < having-closed && v.newlyElected()):
		return whyTooSoon()
	case usable < replicas && len(outdated) > 0:
		return refusal.New(refusal.Conflict, "the space needs %s with version %d of machine %q, and %s; restart each with a newer build, or lower --replicas",
			count(replicas, "live node"), v.layout.inForce(machine), machine, buildsText(outdated, machine))
	case having == 0 || machine == machineName:
		return refusal.New(refusal.NotFound, "no node has machine %s; the nodes have %q: choose one of those, or run servers that pass the machine to shardd.Main", quote(machine), slices.Compact(known))
	case usable < replicas && closed > 0:
		return refusal.New(refusal.Conflict, "the space needs %s with machine %q, and the cluster has %d, leaving out %d that drain or have a full disk; start more nodes, or lower --replicas",
			count(replicas, "live node"), machine, usable, closed)
	case usable < replicas:
		return refusal.New(refusal.Conflict, "the space needs %s with machine %q, and the cluster has %d; start more nodes, or lower --replicas",
			count(replicas, "live node"), machine, usable)
	}
	return nil
}

// whyWhole refuses to have an FSM's shard split or merged, as verb says.
func whyWhole(s *shard, verb string) *refusal.Error {
	return refusal.New(refusal.Invalid, "shard %d cannot be %s: machine %q is an FSM, whose state is one whole that only it can read; "+
		"such a space keeps the shards that --hash or --split-at gave it", s.Group, verb, s.Space.Machine)
}

func whyTooSoon() *refusal.Error {
	return refusal.New(refusal.Unavailable, "the controller has not heard from every node yet; try again shortly")
}
