package group

import (
	"time"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// A shard's time is its leader's wall clock, but it never goes back. When the clock does, or a clock
// that was ahead is set right, the shard's time runs on from where it was, and so stays ahead of the
// clock by a fixed amount. Each entry records that amount, so it outlasts restarts and leaders.

// shardClock reckons a shard's time from the node's clocks.
type shardClock struct {
	// seenAt is the node's uptime when the replica learnt of the shard's present time. The entry with
	// that time was stamped no later, so at least as much time has truly passed as the uptime shows.
	seenAt time.Duration
}

// saw notes that the replica has just learnt of the shard's present time.
func (c *shardClock) saw(env *Env) { c.seenAt = env.Raft.Uptime }

// ahead returns how far the time of a shard in state m is ahead of the wall clock.
func (c shardClock) ahead(m *apply.Meta, wall base.Time, uptime time.Duration) time.Duration {
	if m.Format < base.ClusterV2 {
		return 0
	}
	if m.NextTimer == 0 && m.Time.Sub(wall) <= base.MaxStandstill {
		return 0 // The clock has caught up, and no timer is running that the change could delay.
	}
	// The gap is the time that the wall clock claims to have passed, and that the uptime cannot vouch for.
	earliest := m.Time.Add(uptime - c.seenAt)
	gap := wall.Add(m.Ahead).Sub(earliest)
	wentBack := gap < -base.MaxStandstill
	// A small gap is a restart or a slow entry. One that is comparable to the amount itself means that
	// the clock had been behind and is now right, and counting it would fire timers early.
	wasSetRight := gap >= m.Ahead/2
	if wentBack || wasSetRight {
		return max(0, earliest.Sub(wall))
	}
	return m.Ahead
}

func (r *Replica) ahead() time.Duration { return r.clock.ahead(&r.meta, r.env.Now, r.env.Raft.Uptime) }

// now returns the shard's time in this turn.
func (r *Replica) now() base.Time { return r.env.Now.Add(r.ahead()) }

// stamp returns the head of the next entry, with the time if the node knows it.
func (r *Replica) stamp() wire.Head {
	c := wire.Head{Format: r.meta.Format}
	if !r.env.Uncompared {
		c.Stamp, c.Ahead = r.now(), r.ahead()
	}
	c.Horizon = c.Stamp.Add(-r.env.ReplyLife)
	return c
}

// ClockChanged says that the time which the node goes by has jumped, or has been compared at last.
func (r *Replica) ClockChanged() {
	if !r.seen.Established {
		return
	}
	r.stats.changed = true
	r.refuseWatches(refusal.New(refusal.Busy, "the clock of node %s has jumped", r.env.Name))
	if r.timersNeedEntry() {
		r.wake()
	}
}
