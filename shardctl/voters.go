package shardctl

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/words"
)

// voterKeeper gives the controller's own group the voters that it should have.
type voterKeeper struct {
	*env
	// nextSpread is the earliest time to look at the zones again.
	nextSpread observe.Tick
}

// maintain starts a move that grows the controller's group, replaces its retired voters or spreads it
// over zones, and reports whether it did. Unlike the balancer's care of that group, it cannot be turned off.
func (k *voterKeeper) maintain(d *layout.Draft) bool {
	l := k.Layout
	s := l.Shards[base.ControllerGroup]
	if s == nil || s.Config.Joint() || l.Operations.HolderOf(s.Group, s.Space.ID).Exists() || k.balancer.onHold(s) {
		return false
	}
	if l.VotersSettled() {
		return k.spread(d, s)
	}
	kept := slices.DeleteFunc(layout.NodesOf(s.Config.Voters), l.Retired)
	voters := k.NewPlacement(layout.MachineName).Fill(kept, l.VotersWanted())
	if len(voters) == len(kept) && len(kept) < l.VotersWanted() {
		return false // There is no live node to add.
	}
	if layout.SameNodes(voters, s.Config.Voters) || !layout.Majority(voters, k.Usable) {
		return false
	}
	reason := fmt.Sprintf("to give the controller its %s", words.Count(l.VotersWanted(), "voter"))
	d.Start(newMove(k.View, s, voters).AsAutomatic(reason))
	return true
}

// spread starts a move after which the controller outlasts the loss of any zone, if one is called
// for, and reports whether it did. It looks once a tick.
func (k *voterKeeper) spread(d *layout.Draft, s *layout.Shard) bool {
	if k.Ticks < k.nextSpread {
		return false
	}
	k.nextSpread = k.Ticks + 1
	if !k.VotersCrowded() {
		return false
	}
	// The leader comes first, so that it stays.
	others := slices.DeleteFunc(layout.NodesOf(s.Config.Voters), func(id base.NodeID) bool { return id == k.Self })
	voters := k.NewPlacement(layout.MachineName).Spread(append([]base.NodeID{k.Self}, others...), k.Layout.VotersWanted())
	d.Start(newMove(k.View, s, voters).AsAutomatic("to spread the controller over zones"))
	return true
}
