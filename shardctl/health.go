package shardctl

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/shardctl/planner"
)

// warmTimeouts is how many election timeouts a new leader listens before it plans, and a node that has
// come back must stay live before it is given anything.
const warmTimeouts = 2

// nodeHealth is what the controller's leader last saw of a node.
type nodeHealth struct {
	// live has been as it is since then, as far as this leader knows.
	live  bool
	since tick

	health planner.Health
	// warming says that it has only just come back.
	warming, leaving, full, clockOff bool
}

// checkHealth looks at every node, once a tick, and reports whether any has changed.
func (v *view) checkHealth() (changed bool) {
	if v.term.healthChecked == v.ticks {
		return false
	}
	v.term.healthChecked = v.ticks
	for _, node := range v.layout.members {
		id, said := idOf(node), v.peers.condition(idOf(node))
		old, seen := v.term.health[id]
		now := nodeHealth{
			live: v.Live(id), since: old.since, warming: old.warming,
			leaving: v.Leaving(id), full: said.diskFull, clockOff: said.clockOff,
		}
		if !seen || now.live != old.live {
			now.since, now.warming = v.ticks, seen && now.live
			v.term.health[id] = now
		}
		now.health, now.warming = v.health(id), now.warming && v.ticks-now.since < v.timeouts(warmTimeouts)
		if now != old {
			v.term.health[id], changed = now, true
		}
	}
	return changed
}

// health says whether a node is live, or else whether it is still expected back.
func (v *view) health(id base.NodeID) planner.Health {
	switch {
	case v.layout.retired(id) && !v.alive(id):
		return planner.Retired
	case v.Live(id):
		return planner.Live
	case !v.term.health[id].live && v.steady(id):
		return planner.Dead
	default:
		return planner.Down
	}
}

// steady reports whether this leader has seen a node stay live, or stay silent, for the length of --repair-after.
func (v *view) steady(id base.NodeID) bool {
	last, seen := v.term.health[id]
	return seen && v.ticks-last.since >= v.ticksIn(v.repairAfter())
}

// warming reports whether a node has only just come back.
func (v *view) warming(id base.NodeID) bool { return v.term.health[id].warming }

// resetHealth has a node that has just been admitted start with a clean record.
func (v *view) resetHealth(id base.NodeID) { delete(v.term.health, id) }

// silence returns how long this node, which must lead the controller, has known a member to be silent.
func (v *view) silence(id base.NodeID) tick {
	if last, seen := v.term.health[id]; seen && !last.live {
		return v.ticks - last.since
	}
	return 0
}
