package observe

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/shardctl/layout"
)

// readiness is how long the cluster has been able to run this node's newest version. Every node keeps
// it, so that a change of leader does not start the wait again.
type readiness struct {
	// since is the last tick at which some member could not run it, or an operator held it back.
	since Tick
}

// tick looks at the layout once for each tick.
func (r *readiness) tick(l *layout.Layout, newest base.ClusterVersion, now Tick) {
	if len(l.Members) == 0 || !l.MayRiseTo(newest) {
		r.since = now
	}
}

// UntilRise returns how much longer the cluster must be ready before its version rises by itself.
func (v *View) UntilRise() Tick {
	return max(0, v.readiness.since+v.TicksIn(v.Settings.RiseAfter)-v.Ticks)
}
