package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// The controller has smallQuorum voters, or largeQuorum once there are that many nodes.
const (
	smallQuorum = 3
	largeQuorum = 5
)

func (l *layout) votersWanted() int {
	if len(l.members) >= largeQuorum {
		return largeQuorum
	}
	return min(len(l.members), smallQuorum)
}

// votersSettled reports whether the controller has the voters that the number of nodes calls for.
func (l *layout) votersSettled() bool {
	s := l.shards[base.ControllerGroup]
	if s == nil || len(l.members) == 0 || !s.Config.Settled() || l.operations.holding(s.Group, s.Space.ID).kind() == kindMove {
		return false
	}
	return len(s.Config.Voters) >= l.votersWanted() && !slices.ContainsFunc(nodesOf(s.Config.Voters), l.retired)
}

// tendVoters starts a move that grows the controller's group or replaces its retired voters.
func (c *Controller) tendVoters(d *draft) {
	l := c.layout
	s := l.shards[base.ControllerGroup]
	if s == nil || s.Config.Joint() || l.votersSettled() || l.operations.holding(s.Group, s.Space.ID).exists() {
		return
	}
	kept := slices.DeleteFunc(nodesOf(s.Config.Voters), l.retired)
	voters := c.newPlacement(machineName).fill(kept, l.votersWanted())
	if len(voters) == len(kept) && len(kept) < l.votersWanted() {
		return // There is no live node to add.
	}
	if !sameNodes(voters, s.Config.Voters) && majority(voters, c.usable) {
		d.start(c.newMove(s, voters))
	}
}
