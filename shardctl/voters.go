package shardctl

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// The controller has smallQuorum voters, or largeQuorum once there are that many nodes, unless only the
// smaller number can be placed so as to outlast the loss of any zone.
const (
	smallQuorum = 3
	largeQuorum = 5
)

// votersFor returns how many voters the controller should have among these nodes.
func votersFor(nodes map[base.NodeID]*pb.NodeRow) int {
	inService, zones := 0, zoneSizes{}
	for _, row := range nodes { // unordered: it only counts
		if !row.GetRetired() && row.GetDrain() != pb.NodeRow_DRAIN_ALL {
			inService++
			zones[zoneOf(row.GetNode())]++
		}
	}
	switch {
	case inService < largeQuorum:
		return min(inService, smallQuorum)
	case zones.canSpread(smallQuorum) && !zones.canSpread(largeQuorum):
		return smallQuorum
	default:
		return largeQuorum
	}
}

func (l *layout) votersWanted() int { return votersFor(l.nodes) }

// inService counts the nodes that are neither retired nor being emptied.
func (l *layout) inService() int {
	n := 0
	for _, node := range l.members {
		if l.drain(idOf(node)) != pb.NodeRow_DRAIN_ALL {
			n++
		}
	}
	return n
}

// votersSettled reports whether the controller has the voters that the number of nodes calls for.
func (l *layout) votersSettled() bool {
	s := l.shards[base.ControllerGroup]
	if s == nil || len(l.members) == 0 || !s.Config.Settled() || l.operations.holderOf(s.Group, s.Space.ID).kind() == kindMove {
		return false
	}
	return len(s.Config.Voters) >= l.votersWanted() && !slices.ContainsFunc(nodesOf(s.Config.Voters), l.retired)
}

// votersCrowded reports whether the controller depends on one zone, although it need not and no operator
// has pinned it there.
func (v *view) votersCrowded() bool {
	s := v.layout.shards[base.ControllerGroup]
	if s == nil || s.pinned {
		return false
	}
	_, crowded := v.newPlacement(machineName).crowdedZone(s, v.layout.votersWanted())
	return crowded
}

// voterKeeper gives the controller's own group the voters that it should have.
type voterKeeper struct {
	*env
	// nextSpread is the earliest time to look at the zones again.
	nextSpread tick
}

// maintain starts a move that grows the controller's group, replaces its retired voters or spreads it
// over zones, and reports whether it did. Unlike the balancer's care of that group, it cannot be turned off.
func (k *voterKeeper) maintain(d *draft) bool {
	l := k.layout
	s := l.shards[base.ControllerGroup]
	if s == nil || s.Config.Joint() || l.operations.holderOf(s.Group, s.Space.ID).exists() || k.balancer.onHold(s) {
		return false
	}
	if l.votersSettled() {
		return k.spread(d, s)
	}
	kept := slices.DeleteFunc(nodesOf(s.Config.Voters), l.retired)
	voters := k.newPlacement(machineName).fill(kept, l.votersWanted())
	if len(voters) == len(kept) && len(kept) < l.votersWanted() {
		return false // There is no live node to add.
	}
	if sameNodes(voters, s.Config.Voters) || !majority(voters, k.usable) {
		return false
	}
	reason := fmt.Sprintf("to give the controller its %s", count(l.votersWanted(), "voter"))
	d.start(newMove(k.view, s, voters).automatic(reason))
	return true
}

// spread starts a move after which the controller outlasts the loss of any zone, if one is called
// for, and reports whether it did. It looks once a tick.
func (k *voterKeeper) spread(d *draft, s *shard) bool {
	if k.ticks < k.nextSpread {
		return false
	}
	k.nextSpread = k.ticks + 1
	if !k.votersCrowded() {
		return false
	}
	// The leader comes first, so that it stays.
	others := slices.DeleteFunc(nodesOf(s.Config.Voters), func(id base.NodeID) bool { return id == k.self })
	voters := k.newPlacement(machineName).spread(append([]base.NodeID{k.self}, others...), k.layout.votersWanted())
	d.start(newMove(k.view, s, voters).automatic("to spread the controller over zones"))
	return true
}
