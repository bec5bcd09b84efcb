package observe

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/planner"
)

// WarmTimeouts is how many election timeouts a new leader listens before it plans, and a node that has
// come back must stay live before it is given anything.
const WarmTimeouts = 2

// nodeHealth is what the controller's leader last saw of a node.
type nodeHealth struct {
	// live has been as it is since then, as far as this leader knows.
	live  bool
	since Tick

	health planner.Health
	// warming says that it has only just come back.
	warming, leaving, full, clockOff bool
}

// CheckHealth looks at every node, once a tick, and reports whether any has changed.
func (v *View) CheckHealth() (changed bool) {
	if v.Term.healthChecked == v.Ticks {
		return false
	}
	v.Term.healthChecked = v.Ticks
	for _, node := range v.Layout.Members {
		id, said := layout.IDOf(node), v.Peers.Condition(layout.IDOf(node))
		old, seen := v.Term.health[id]
		now := nodeHealth{
			live: v.Live(id), since: old.since, warming: old.warming,
			leaving: v.Leaving(id), full: said.DiskFull, clockOff: said.ClockOff,
		}
		if !seen || now.live != old.live {
			now.since, now.warming = v.Ticks, seen && now.live
			v.Term.health[id] = now
		}
		now.health, now.warming = v.Health(id), now.warming && v.Ticks-now.since < v.Timeouts(WarmTimeouts)
		if now != old {
			v.Term.health[id], changed = now, true
		}
	}
	return changed
}

// Health says whether a node is live, or else whether it is still expected back.
func (v *View) Health(id base.NodeID) planner.Health {
	switch {
	case v.Layout.Retired(id) && !v.Alive(id):
		return planner.Retired
	case v.Live(id):
		return planner.Live
	case !v.Term.health[id].live && v.Steady(id):
		return planner.Dead
	default:
		return planner.Down
	}
}

// Steady reports whether this leader has seen a node stay live, or stay silent, for the length of --repair-after.
func (v *View) Steady(id base.NodeID) bool {
	last, seen := v.Term.health[id]
	return seen && v.Ticks-last.since >= v.TicksIn(v.RepairAfter())
}

// Warming reports whether a node has only just come back.
func (v *View) Warming(id base.NodeID) bool { return v.Term.health[id].warming }

// ResetHealth has a node that has just been admitted start with a clean record.
func (v *View) ResetHealth(id base.NodeID) { delete(v.Term.health, id) }

// silence returns how long this node, which must lead the controller, has known a member to be silent.
func (v *View) silence(id base.NodeID) Tick {
	if last, seen := v.Term.health[id]; seen && !last.live {
		return v.Ticks - last.since
	}
	return 0
}
