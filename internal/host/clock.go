package host

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
)

// Clock is the time of a turn. It must be read after the turn's events have arrived.
type Clock struct {
	// Wall stamps entries. It may be wrong, and may jump.
	Wall base.Time
	// Uptime times leases. It counts from the making of the host, never goes back, and goes on
	// while the process is paused. On some systems Go's monotonic clock stops while the whole
	// machine is suspended, and lease reads are not safe across that.
	Uptime time.Duration
}

// A shard's time never goes back, so one stamp from a clock that is a year ahead would fire every
// timer, and stop the shard's time for a year. A node therefore holds its wall clock against those in
// its peers' beats. While it is outvoted it goes by theirs, and leaves the leading to others.
//
// Clocks are compared by their origin: what they would have read when this host's uptime was zero.
// An origin stands still as time passes, so a jump of this node's clock shows in the very turn that
// first reads it, before anything is stamped.

// clockProbation is how many election timeouts a clock is distrusted after it was last outvoted.
const clockProbation = 5

// clocks is the host's judgement of its own wall clock.
type clocks struct {
	// now is the latest turn's, and judged this node's origin at the last judgement.
	now    Clock
	judged base.Time
	due    bool
	// heard are the peers whose beats have come in this turn.
	heard []*peer
	// agreed is the origin of the majority that last outvoted this node, at tick outvoted.
	agreed   base.Time
	outvoted int
}

// peerClock is what a peer's beats say of its wall clock.
type peerClock struct {
	// read is the time in a beat of this turn, or zero.
	read base.Time
	// origins has the latest origin that any beat gave, in this election timeout and in the one
	// before it, or zero. Delay only makes a clock seem behind, so the latest is the truest.
	origins [2]base.Time
}

func (c *peerClock) origin() base.Time { return max(c.origins[0], c.origins[1]) }

func (h *Host) hearClock(p *peer, wall base.Time) {
	if p.clock.read == 0 && wall != 0 {
		h.clocks.heard = append(h.clocks.heard, p)
	}
	p.clock.read = max(p.clock.read, wall)
}

func (h *Host) tickClocks() {
	h.clocks.due = true
	if h.env.Ticks%h.tuning.ElectionTicks == 0 {
		for _, p := range h.peers.inOrder {
			p.clock.origins = [2]base.Time{0, p.clock.origins[0]}
		}
	}
}

// readClock sets the time that this turn goes by.
func (h *Host) readClock(now Clock) {
	c := &h.clocks
	for _, p := range c.heard {
		c.due = c.due || p.clock.origin() == 0
		p.clock.origins[0], p.clock.read = max(p.clock.origins[0], p.clock.read.Add(-now.Uptime)), 0
	}
	c.now, c.heard = now, c.heard[:0]
	h.env.Now, h.env.Raft.Uptime = now.Wall, now.Uptime
	if own := now.Wall.Add(-now.Uptime); h.tuning.ClockSkew > 0 && (c.due || !near(own, c.judged, h.tuning.ClockSkew/2)) {
		c.judged, c.due = own, false
		h.judgeClock(own)
	}
	if h.self.ClockOff {
		h.env.Now = c.agreed.Add(now.Uptime)
	}
}

// judgeClock counts the nodes that it hears, this one included. The clock is off once a majority
// agree with each other and are far from it, and right again once a majority agree with it.
// Agreeing takes half the distance of being far, so a clock near the limit does not flap.
func (h *Host) judgeClock(own base.Time) {
	c, skew := &h.clocks, h.tuning.ClockSkew
	var far []base.Time
	nodes, with := 1, 1
	for _, p := range h.peers.inOrder {
		origin := p.clock.origin()
		if !p.Live || origin == 0 {
			continue
		}
		if nodes++; near(origin, own, skew/2) {
			with++
		} else if !near(origin, own, skew) {
			far = append(far, origin)
		}
	}
	slices.Sort(far)
	self := h.self
	if with > nodes/2 && h.env.Ticks-c.outvoted > clockProbation*h.tuning.ElectionTicks {
		self.ClockOff = false
	}
	for i, majority := 0, nodes/2+1; i+majority <= len(far); i++ {
		if near(far[i], far[i+majority-1], skew/2) {
			self.ClockOff, c.agreed, c.outvoted = true, far[i+(majority-1)/2], h.env.Ticks
			break
		}
	}
	switch {
	case self.ClockOff && !h.self.ClockOff:
		h.env.Logger.Warn("this node's clock is far from its peers'; it goes by theirs and hands over until its own is set",
			"ahead", own.Std().Sub(c.agreed.Std()).Round(time.Millisecond))
	case h.self.ClockOff && !self.ClockOff:
		h.env.Logger.Info("this node's clock agrees with its peers' again")
	}
	h.setCondition(h.env.Node, &h.self, self)
}

func near(a, b base.Time, within time.Duration) bool { return max(a, b) <= min(a, b).Add(within) }
