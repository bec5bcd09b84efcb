package group

import (
	"cmp"
	"time"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/raft"
)

// timerEntry is a leader's progress with its shard's timers. Any entry of commands fires the timers that
// its stamp has reached, so the leader only has to see to it that there is an entry.
type timerEntry struct {
	// wanted is set from the moment that a timer is due until the next entry is proposed.
	wanted bool
	// evaluating is set if the delta that a job is making was begun when timers needed an entry.
	evaluating bool
	// proposed is the last entry that was proposed for a timer. The next waits until it is applied.
	proposed base.Index
}

// Alarm returns the wall-clock time from which the replica needs Ring at each tick, even if it
// sleeps. It returns zero if there is no such time.
func (r *Replica) Alarm() base.Time {
	alarm := earlier(r.watches.Alarm(), r.leader.followers.Alarm())
	if next := r.nextDue(); r.seen.Role == raft.Leader && !r.life.removed() && next != 0 {
		alarm = earlier(alarm, max(1, next.Add(-r.ahead())))
	}
	return earlier(alarm, r.putOffEnds())
}

// earlier returns the earlier of two times, of which zero is none.
func earlier(a, b base.Time) base.Time { return min(cmp.Or(a, b), cmp.Or(b, a)) }

// nextDue returns the shard's time at which it needs an entry, to fire a timer or to delete old changes, or zero.
func (r *Replica) nextDue() base.Time { return earlier(r.meta.NextTimer, r.meta.Changes.NextExpiry()) }

// Ring says that the time of the Alarm has come.
func (r *Replica) Ring() {
	r.endWatches(r.watches.Ring(r.env.Now), event.WatchRanOut, nil)
	r.ringFollowers()
	r.fireDueTimers()
	if end := r.putOffEnds(); end != 0 && end <= r.env.Now {
		r.leader.putOff, r.stats.changed = nil, true
	}
}

// putOffEnds returns the wall-clock time from which a timer that was put off is taken to have fired or been cancelled,
// unless it is put off again first. It returns zero if no timer waits.
func (r *Replica) putOffEnds() base.Time {
	if r.leader.putOff == nil || r.life.removed() {
		return 0
	}
	return max(1, r.leader.putOff.Again.Add(time.Duration(r.env.patience())*r.env.Tick-r.ahead()))
}

// fireDueTimers has a leader propose an entry if any timer is due.
func (r *Replica) fireDueTimers() {
	if next := r.nextDue(); next == 0 || next > r.now() || r.seen.Role != raft.Leader {
		return
	}
	if r.raft.Asleep() {
		r.debug(event.TimerWokeShard)
	}
	r.leader.timers.wanted = true
	r.wake()
}

// reportPutOff tells operators of a timer that waits because its handler cannot be run, if m is not nil.
func (r *Replica) reportPutOff(m *apply.Misfire) {
	if m == nil {
		return
	}
	if last := r.leader.putOff; last == nil || last.Timer != m.Timer {
		r.env.Logger.Warn(string(event.TimerPutOff), "shard", r.group, "key", base.Private(m.Key), "timer", m.Timer, "why", base.PrivateQuotes(m.Why))
	}
	r.leader.putOff, r.stats.changed = m, true
}

// timersNeedEntry reports whether the leader must propose an entry for the sake of its timers.
func (r *Replica) timersNeedEntry() bool {
	if !r.seen.Established || r.env.Uncompared || r.life.parked() || r.whyNoEntries() != nil || r.meta.Frozen() || r.meta.Disputed() {
		return false
	}
	// Unless an entry records how far the shard is ahead, a restart loses the time that timers have waited.
	aheadUnrecorded := r.meta.NextTimer != 0 && (r.ahead()-r.meta.Ahead).Abs() > base.MaxStandstill
	needed := r.leader.timers.wanted || r.meta.TimersOverdue() || aheadUnrecorded
	return needed && r.leader.timers.proposed <= r.meta.Applied.Index
}
