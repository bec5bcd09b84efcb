package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// firing is a leader's progress with its shard's timers. Any entry of commands fires those that its
// stamp has reached, so the leader only has to see that there is one.
type firing struct {
	// wanted is set from the alarm until the next entry, and entry is the last one that it asked for.
	wanted bool
	entry  base.Index
}

// Alarm returns the wall-clock time from which the replica needs Ring at each tick, even if it
// sleeps, or zero.
func (r *Replica) Alarm() base.Time {
	var alarm base.Time
	if r.seen.Role == raft.Leader && r.removal == nil && r.meta.NextTimer != 0 {
		alarm = max(1, r.meta.NextTimer.Add(-r.ahead()))
	}
	if w := r.watches.nextToEnd(); w != nil && (alarm == 0 || w.end < alarm) {
		alarm = w.end
	}
	return alarm
}

// Ring says that the time of the Alarm has come.
func (r *Replica) Ring() {
	r.expireWatches()
	r.fireDueTimers()
}

// fireDueTimers has a leader propose an entry if any timer is due.
func (r *Replica) fireDueTimers() {
	if next := r.meta.NextTimer; next != 0 && next <= r.now() && r.seen.Role == raft.Leader {
		if r.raft.Asleep() {
			r.debug("timer woke a sleeping shard")
		}
		r.steering.firing.wanted = true
		r.stir()
	}
}

// mustFire reports whether the leader needs an entry for its timers' sake. It asks for one at a time.
func (r *Replica) mustFire() bool {
	f := &r.steering.firing
	return r.seen.Established && !r.env.Uncompared && (f.wanted || r.meta.TimersOverdue() || r.aheadUnrecorded()) &&
		f.entry <= r.meta.Applied.Index && r.parked == "" && r.noRoom == nil && !r.meta.Frozen() && !r.meta.Disputed()
}
