package shardctl

import (
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/planner"
	"github.com/shardd/shardd/shardctl/words"
)

const (
	// replanTimeouts is how many election timeouts a plan stands if nothing seems to change. Slow
	// drift, as of free disk space, is caught then.
	replanTimeouts = 60
	// shardsPerTick spaces out the plans that follow the ends of operations, since each costs time
	// in proportion to the shards.
	shardsPerTick = 5000
)

// balancer decides when to plan. A plan walks every shard, so none is made until something that
// could change it has happened.
type balancer struct {
	*observe.View
	// outdated says that the latest plan may be out of date, and urgent that the next should not wait
	// for its usual turn.
	outdated, urgent bool
	// planned is when the latest plan was made, or zero, and expires when a timer will outdate it.
	planned, expires observe.Tick
	// shards is how many the latest plan covered, and holds what it could not do.
	shards int
	holds  []planner.Hold

	histories map[base.GroupID]*history
	// avoided holds the nodes to which moves have failed.
	avoided map[base.NodeID]backoff
}

func newBalancer(v *observe.View) *balancer {
	return &balancer{View: v, histories: map[base.GroupID]*history{}, avoided: map[base.NodeID]backoff{}}
}

func (b *balancer) planDue() bool {
	switch waited := b.Ticks - b.planned; {
	case b.LedFor() < b.Timeouts(observe.WarmTimeouts):
		return false
	case b.urgent:
		return waited >= min(observe.Tick(1+b.shards/shardsPerTick), b.Timeouts(1))
	default:
		return (b.outdated || b.Ticks >= b.expires) && waited >= b.Timeouts(1)
	}
}

// balance plans, if that is due, and starts the plan's actions.
func (b *balancer) balance(d *layout.Draft) {
	if !b.planDue() || d.Full() {
		return
	}
	room := layout.MaxAutomatic - b.Layout.Operations.CountRunning(layout.ByController)
	if room <= 0 {
		return
	}
	v := b.newSurvey(b.Layout.Nodes)
	for i := range v.cluster.Nodes {
		n := &v.cluster.Nodes[i]
		if n.Health == planner.Live && b.Warming(n.ID) {
			n.Health = planner.Down
		}
		n.Leaving = n.Leaving || v.before(b.avoided[n.ID].until)
	}
	limits := b.Settings.Limits
	if limits.ActionsPerRound == 0 || limits.ActionsPerRound > room {
		limits.ActionsPerRound = room
	}
	actions := planner.Plan(&v.cluster, limits)
	// An action may be passed over or its write may fail, so a plan that has any is not the last.
	b.outdated, b.urgent = actions.Len() > 0, false
	b.planned, b.expires, b.holds, b.shards = b.Ticks, v.expires, actions.Holds, 0
	for _, in := range v.cluster.Spaces {
		b.shards += len(in.Shards)
	}
	b.act(d, &actions)
}

// act starts those actions that the shards' latest reports say can work.
func (b *balancer) act(d *layout.Draft, actions *planner.Actions) {
	shards := b.Layout.Shards
	for _, move := range actions.Moves {
		if layout.Majority(move.Voters, b.Alive) && !b.LeansOnProbation(shards[move.Shard], move.Voters) {
			op := newMove(b.View, shards[move.Shard], move.Voters).AsAutomatic(b.reasonText(move.Reason, move.From))
			op.Leader = uint64(move.Leader)
			d.Start(op)
		}
	}
	for _, transfer := range actions.Transfers {
		// A transfer holds up writes until its node has caught up.
		if s := shards[transfer.Shard]; !b.Behind(s, transfer.To) {
			d.Start(newTransfer(b.View, s, transfer.To).AsAutomatic(b.reasonText(transfer.Reason, transfer.From)))
		}
	}
	for _, split := range actions.Splits {
		byLoad := split.Reason == planner.TooHot
		op := newSplit(d, shards[split.Shard], middleText(byLoad)).AsAutomatic(split.Reason.String())
		op.ByLoad = byLoad
		d.Start(op)
	}
	for _, merge := range actions.Merges {
		if left, right := shards[merge.Left], shards[merge.Right]; len(b.ReportOf(left).GetBehind())+len(b.ReportOf(right).GetBehind()) == 0 {
			d.Start(newMerge(b.View, left, right).AsAutomatic(merge.Reason.String()))
		}
	}
}

func (b *balancer) reasonText(reason planner.Reason, from base.NodeID) string {
	if from != 0 && (reason == planner.Repair || reason == planner.Draining) {
		return fmt.Sprintf("%v (%s)", reason, b.NodeName(from))
	}
	return reason.String()
}

func (b *balancer) holdText(hold planner.Hold) string {
	s := b.Layout.Shards[hold.Shard]
	which := layout.ShardText(s)
	if s.Pinned && s.Group != base.ControllerGroup && len(s.Config.Voters) > s.Owner.Replicas {
		which += fmt.Sprintf(" (which is pinned with %s)", words.Count(len(s.Config.Voters), "replica"))
	}
	if hold.Shards > 1 {
		which += " and " + words.Count(hold.Shards-1, "other shard")
	}
	return fmt.Sprintf("for %s, %v", which, hold.Obstacle)
}

// activity says what the balancer is doing, and what it cannot.
func (b *balancer) activity(on bool) string {
	var parts []string
	if running := b.Layout.Operations.CountRunning(layout.ByController); running > 0 {
		parts = append(parts, "running "+words.Count(running, "operation"))
	}
	for _, hold := range b.holds {
		parts = append(parts, fmt.Sprintf("unable %v: %s", hold.Reason, b.holdText(hold)))
	}
	var down []base.NodeID
	for _, node := range b.Layout.Members {
		if id := layout.IDOf(node); b.Health(id) == planner.Down {
			down = append(down, id)
		}
	}
	if on && len(down) > 0 {
		parts = append(parts, fmt.Sprintf("waiting for %s to return before repairing", b.NameList(down)))
	}
	switch {
	case len(parts) > 0:
		return strings.Join(parts, "; ")
	case !on:
		return "nothing, since it is off"
	case b.planned == 0:
		return "listening to the shards under a new controller leader"
	default:
		return "nothing to do"
	}
}
