package shardctl

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// The controller has smallQuorum voters, or largeQuorum once there are that many nodes.
const (
	smallQuorum = 3
	largeQuorum = 5
)

func votersFor(nodes int) int {
	if nodes >= largeQuorum {
		return largeQuorum
	}
	return min(nodes, smallQuorum)
}

func (l *layout) votersWanted() int { return votersFor(l.inService()) }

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

// tendVoters starts a move that grows the controller's group or replaces its retired voters, and
// reports whether it did. Unlike the balancer's care of that group, it cannot be turned off.
func (c *Controller) tendVoters(d *draft) bool {
	l := c.layout
	s := l.shards[base.ControllerGroup]
	if s == nil || s.Config.Joint() || l.votersSettled() || l.operations.holderOf(s.Group, s.Space.ID).exists() || c.resting(s) {
		return false
	}
	kept := slices.DeleteFunc(nodesOf(s.Config.Voters), l.retired)
	voters := c.newPlacement(machineName).fill(kept, l.votersWanted())
	if len(voters) == len(kept) && len(kept) < l.votersWanted() {
		return false // There is no live node to add.
	}
	if sameNodes(voters, s.Config.Voters) || !majority(voters, c.usable) {
		return false
	}
	reason := fmt.Sprintf("to give the controller its %s", count(l.votersWanted(), "voter"))
	d.start(c.newMove(s, voters).automatic(reason))
	return true
}
