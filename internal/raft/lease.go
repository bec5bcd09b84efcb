package raft

import (
	"math"
	"time"

	"github.com/shardd/shardd/internal/base"
)

// With leases on, a replica that answers a heartbeat promises to elect nobody, itself included, for
// PromiseTime. A leader that a quorum has promised knows that there is no other, and reads without
// asking (thesis 6.4.1). Only the leader can release them, by telling a replica to campaign.
//
// Both times are measured on Options.Uptime, since ticks stop in a paused process. They are part of
// the protocol, not settings, so replicas agree on them whatever their election timeouts are or were.
const (
	// PromiseTime runs from after a heartbeat arrives.
	PromiseTime = 500 * time.Millisecond
	// LeaseTime runs from before it was sent. It ends first even if the leader's clock is slow by
	// MaxDrift and the follower's fast by as much.
	LeaseTime = 400 * time.Millisecond
	// MaxDrift is the share by which a clock's rate may be wrong. It covers chrony, which by default
	// slews a clock, the monotonic one included, by up to a twelfth.
	MaxDrift = 0.1
)

// promise is a replica's word that it will elect nobody.
type promise struct {
	// undated is set from the heartbeat until the next Ready, which starts the promise's time. Before that,
	// Options.Uptime may be a reading from before the heartbeat arrived.
	undated bool
	until   time.Duration
}

// UnderPromise reports whether a promise keeps the replica from voting and campaigning.
func (r *Raft) UnderPromise() bool { return r.promise.undated || r.opts.Uptime < r.promise.until }

func (r *Raft) makePromise() { r.promise.undated = r.opts.Leases }

func (r *Raft) datePromise() {
	if r.promise.undated {
		r.promise = promise{until: r.opts.Uptime + PromiseTime}
	}
}

// nextRound numbers a round of heartbeats. With leases on, the number is the time at which the round
// begins, in nanoseconds, so that an answer says from when its promise can be counted.
func (r *Raft) nextRound() ReadID {
	if r.opts.Leases {
		return max(r.lead.round+1, ReadID(r.opts.Uptime))
	}
	return r.lead.round + 1
}

// dropLease gives up the promises that have been asked for so far.
func (l *leadership) dropLease() { l.dropped = max(l.dropped, l.round) }

// renounceLeases gives up all the promises that this leader will ever get. It follows an order to campaign,
// which overrides promises and may arrive at any later time.
func (l *leadership) renounceLeases() { l.dropped = math.MaxUint64 }

// Lease returns the index that a read must wait for, if this replica holds a lease. The read must
// have arrived before Options.Uptime was taken.
//
// There is none until the no-op is applied, since the commit index may be behind, nor while a later
// change to the group, such as a freeze, is under way. The quorum is that of the configuration in
// force, so promises from former voters count for nothing.
func (r *Raft) Lease() (base.Index, bool) {
	l := r.lead
	if !r.opts.Leases || l == nil || l.fallingAsleep || l.transfer.active() || r.changePending() {
		return 0, false
	}
	round := r.answeredRound()
	return r.log.commit, round > l.dropped && r.opts.Uptime < time.Duration(round)+LeaseTime
}
