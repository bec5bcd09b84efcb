package shardctl

import (
	"fmt"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/shardctl/planner"
)

const (
	// warmTimeouts is how many election timeouts a new leader listens before it plans, and a node
	// that has come back must stay live before it is given anything.
	warmTimeouts = 2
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
	// stirred says that the latest plan may be out of date, and urgent that the next should not wait
	// for its usual turn.
	stirred, urgent bool
	// planned is when the latest plan was made, or zero, and expires when a timer will outdate it.
	planned, expires tick
	// shards is how many the latest plan covered, and holds what it could not do.
	shards int
	holds  []planner.Hold

	nodes map[base.NodeID]vitals
	// checked is when nodes was last brought up to date.
	checked tick
	// shunned holds the nodes to which moves have failed.
	shunned map[base.NodeID]backoff
}

// vitals are what the balancer last saw of a node.
type vitals struct {
	// live has been as it is since then, as far as this leader knows.
	live  bool
	since tick

	health planner.Health
	// warming says that it has only just come back.
	warming, leaving, full, clockOff bool
}

// checkVitals looks at every node, once a tick.
func (c *Controller) checkVitals() {
	b := &c.lead.balancer
	if b.checked == c.ticks {
		return
	}
	b.checked = c.ticks
	for _, node := range c.layout.members {
		id := idOf(node)
		old, seen := b.nodes[id]
		now := vitals{live: c.host.Live(id), since: old.since, warming: old.warming, leaving: c.host.Leaving(id), full: c.peers.conditions[id].diskFull}
		now.clockOff = c.peers.conditions[id].clockOff
		if !seen || now.live != old.live {
			now.since, now.warming = c.ticks, seen && now.live
			b.nodes[id] = now
		}
		now.health, now.warming = c.health(id), now.warming && c.ticks-now.since < c.timeouts(warmTimeouts)
		if now != old {
			b.nodes[id], b.stirred = now, true
		}
	}
}

func (c *Controller) health(id base.NodeID) planner.Health {
	_, repairAfter := c.balancerSettings(c.layout.balancer)
	switch last, seen := c.lead.balancer.nodes[id]; {
	case c.layout.retired(id) && !c.alive(id):
		return planner.Retired
	case c.host.Live(id):
		return planner.Live
	case seen && !last.live && c.ticks-last.since >= c.ticksIn(repairAfter):
		return planner.Dead
	default:
		return planner.Down
	}
}

func (c *Controller) planDue() bool {
	b := &c.lead.balancer
	switch waited := c.ticks - b.planned; {
	case c.ticks-c.lead.began < c.timeouts(warmTimeouts):
		return false
	case b.urgent:
		return waited >= min(tick(1+b.shards/shardsPerTick), c.timeouts(1))
	default:
		return (b.stirred || c.ticks >= b.expires) && waited >= c.timeouts(1)
	}
}

// balance plans, if that is due, and starts the plan's actions.
func (c *Controller) balance(d *draft) {
	c.checkVitals()
	if !c.planDue() || d.full() {
		return
	}
	room := maxAutomatic - c.layout.operations.countRunning(byController)
	if room <= 0 {
		return
	}
	b, v := &c.lead.balancer, c.newSurvey(c.layout.nodes)
	for i := range v.cluster.Nodes {
		n := &v.cluster.Nodes[i]
		if n.Health == planner.Live && b.nodes[n.ID].warming {
			n.Health = planner.Down
		}
		n.Leaving = n.Leaving || v.before(b.shunned[n.ID].until)
	}
	limits := c.opts.Balancing.Limits
	if limits.ActionsPerRound == 0 || limits.ActionsPerRound > room {
		limits.ActionsPerRound = room
	}
	actions := planner.Plan(&v.cluster, limits)
	// An action may be passed over or its write may fail, so a plan that has any is not the last.
	b.stirred, b.urgent = actions.Len() > 0, false
	b.planned, b.expires, b.holds, b.shards = c.ticks, v.expires, actions.Holds, 0
	for _, in := range v.cluster.Spaces {
		b.shards += len(in.Shards)
	}
	c.act(d, &actions)
}

// act starts those actions that the shards' latest reports say can work.
func (c *Controller) act(d *draft, actions *planner.Actions) {
	shards := c.layout.shards
	for _, move := range actions.Moves {
		if majority(move.Voters, c.alive) && !c.leansOnProbation(shards[move.Shard], move.Voters) {
			op := c.newMove(shards[move.Shard], move.Voters).automatic(c.reasonText(move.Reason, move.From))
			op.Leader = uint64(move.Leader)
			d.start(op)
		}
	}
	for _, transfer := range actions.Transfers {
		// A transfer holds up writes until its node has caught up.
		if s := shards[transfer.Shard]; !c.behind(s, transfer.To) {
			d.start(c.newTransfer(s, transfer.To).automatic(c.reasonText(transfer.Reason, transfer.From)))
		}
	}
	for _, split := range actions.Splits {
		byLoad := split.Reason == planner.TooHot
		op := newSplit(d, shards[split.Shard], middleText(byLoad)).automatic(split.Reason.String())
		op.ByLoad = byLoad
		d.start(op)
	}
	for _, merge := range actions.Merges {
		if left, right := shards[merge.Left], shards[merge.Right]; len(c.reportOf(left).GetBehind())+len(c.reportOf(right).GetBehind()) == 0 {
			d.start(c.newMerge(left, right).automatic(merge.Reason.String()))
		}
	}
}

func (c *Controller) reasonText(reason planner.Reason, from base.NodeID) string {
	if from != 0 && (reason == planner.Repair || reason == planner.Draining) {
		return fmt.Sprintf("%v (%s)", reason, c.NodeName(from))
	}
	return reason.String()
}

func (c *Controller) holdText(hold planner.Hold) string {
	s := c.layout.shards[hold.Shard]
	which := shardText(s)
	if s.pinned && s.Group != base.ControllerGroup && len(s.Config.Voters) > s.space.replicas {
		which += fmt.Sprintf(" (which is pinned with %s)", count(len(s.Config.Voters), "replica"))
	}
	if hold.Shards > 1 {
		which += " and " + count(hold.Shards-1, "other shard")
	}
	return fmt.Sprintf("for %s, %v", which, hold.Obstacle)
}

// activity says what the balancer is doing, and what it cannot.
func (c *Controller) activity(on bool) string {
	if !c.Serving() {
		return "known only to the controller's leader"
	}
	b := &c.lead.balancer
	var parts []string
	if running := c.layout.operations.countRunning(byController); running > 0 {
		parts = append(parts, "running "+count(running, "operation"))
	}
	for _, hold := range b.holds {
		parts = append(parts, fmt.Sprintf("unable %v: %s", hold.Reason, c.holdText(hold)))
	}
	var down []base.NodeID
	for _, node := range c.layout.members {
		if id := idOf(node); c.health(id) == planner.Down {
			down = append(down, id)
		}
	}
	if on && len(down) > 0 {
		parts = append(parts, fmt.Sprintf("waiting for %s to return before repairing", c.nameList(down)))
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
