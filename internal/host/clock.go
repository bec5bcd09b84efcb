package host

import (
	"cmp"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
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

// One stamp from a clock that is a year ahead would fire every timer of a shard, and its time never goes
// back. A node therefore holds its wall clock against those in its peers' beats, and stamps nothing
// until it has. While it is outvoted it goes by theirs, and leaves the leading to others. When too few
// are in touch to say who is right, a clock that a majority once backed prevails. If there is none, the
// earliest does, since a step forward can be taken later and a step back cannot.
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
	// backed is this node's origin when a majority last agreed with it, or zero.
	backed base.Time
	// borrowed is the origin that the node goes by while its clock is off. Both are zero until the
	// clock has been compared.
	borrowed base.Time
	// probation is the tick until which a clock that was outvoted is distrusted.
	probation int
	// announced is the origin that the node went by when its replicas were last told of a change.
	announced base.Time
}

// peerClock is what a peer's beats say of its wall clock.
type peerClock struct {
	// read is the time in the last beat of this turn, or zero. readBacked is what that beat said of it.
	read       base.Time
	readBacked bool
	// backed is the origin that the last beat gave, if it said that a majority had backed it, or else zero.
	backed base.Time
	// origins has the latest origin that any beat gave, in this election timeout and in the one
	// before it, or zero. Delay only makes a clock seem behind, so the latest is the truest.
	origins [2]base.Time
}

func (c *peerClock) origin() base.Time { return max(c.origins[0], c.origins[1]) }

func (h *Host) hearClock(p *peer, beat *pb.Beat) {
	wall := base.Time(beat.GetWall())
	p.clock.readBacked = beat.GetClockBacked()
	if p.clock.read == 0 && wall != 0 {
		h.clocks.heard = append(h.clocks.heard, p)
	}
	p.clock.read = cmp.Or(wall, p.clock.read)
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
		origin := p.clock.read.Add(-now.Uptime)
		p.clock.origins[0], p.clock.read, p.clock.backed = max(p.clock.origins[0], origin), 0, 0
		if p.clock.readBacked {
			p.clock.backed = origin
		}
	}
	c.now, c.heard = now, c.heard[:0]
	h.env.Now, h.env.Raft.Uptime = now.Wall, now.Uptime
	if own := now.Wall.Add(-now.Uptime); h.tuning.ClockSkew > 0 && (c.due || !near(own, c.judged, h.tuning.ClockSkew/2)) {
		c.judged, c.due = own, false
		h.judgeClock(own)
	}
	if h.self.ClockOff {
		h.env.Now = c.borrowed.Add(now.Uptime)
	}
	uncompared := h.tuning.ClockSkew > 0 && c.backed == 0 && c.borrowed == 0
	origin := h.env.Now.Add(-now.Uptime)
	if uncompared != h.env.Uncompared || !near(origin, c.announced, base.MaxStandstill/2) {
		h.env.Uncompared, c.announced = uncompared, origin
		h.each(func(s *slot) { s.ClockChanged() })
	}
}

// alone reports whether the node is a whole cluster, and so has no clock to compare with.
func (h *Host) alone() bool {
	s := h.replicas.byGroup[base.ControllerGroup]
	return s != nil && s.SoleVoter()
}

// clockPoll is what the live nodes, this one included, say of this node's clock.
type clockPoll struct {
	// with counts those that agree with it, and far has the origins of those that are far from it, in
	// order. Agreeing takes half the distance of being far, so a clock near the limit does not flap.
	nodes, with int
	far         []base.Time
	// backed is the earliest origin of a peer whose clock a majority has backed, or zero.
	backed base.Time
}

func (h *Host) pollClocks(own base.Time) clockPoll {
	poll := clockPoll{nodes: 1, with: 1}
	for _, p := range h.peers.inOrder {
		origin := p.clock.origin()
		if !p.Live || origin == 0 {
			continue
		}
		poll.nodes++
		if backed := p.clock.backed; backed != 0 {
			poll.backed = min(backed, cmp.Or(poll.backed, backed))
		}
		if near(origin, own, h.tuning.ClockSkew/2) {
			poll.with++
		} else if !near(origin, own, h.tuning.ClockSkew) {
			poll.far = append(poll.far, origin)
		}
	}
	slices.Sort(poll.far)
	return poll
}

// against returns the origin of a majority that is far from this node and agrees within itself, or zero.
func (p clockPoll) against(skew time.Duration) base.Time {
	for i, majority := 0, p.nodes/2+1; i+majority <= len(p.far); i++ {
		if near(p.far[i], p.far[i+majority-1], skew/2) {
			return p.far[i+(majority-1)/2]
		}
	}
	return 0
}

// judgeClock decides whether the node goes by its own clock, or by which other.
func (h *Host) judgeClock(own base.Time) {
	c, skew := &h.clocks, h.tuning.ClockSkew
	poll, self := h.pollClocks(own), h.self
	// A clock that is off has to come well within the limit. One that hovers there would hand its shards to and fro.
	tolerance := skew
	if self.ClockOff {
		tolerance /= 2
	}
	switch majority := poll.against(skew); {
	case majority != 0:
		self.ClockOff, c.backed, c.borrowed = true, 0, majority
		c.probation = h.env.Ticks + clockProbation*h.tuning.ElectionTicks
	case h.env.Ticks < c.probation:
	case poll.with > poll.nodes/2 && (poll.nodes > 1 || h.alone()):
		self.ClockOff, c.backed, c.borrowed = false, own, 0
	case c.backed != 0:
		// A jump that nobody confirms is ignored.
		self.ClockOff, c.borrowed = !near(own, c.backed, tolerance), c.backed
	case poll.nodes > 1 || c.borrowed != 0:
		if poll.nodes > 1 {
			c.borrowed = cmp.Or(poll.backed, slices.Min(append(poll.far, own)))
		}
		self.ClockOff = !near(own, c.borrowed, tolerance)
	}
	switch {
	case self.ClockOff && !h.self.ClockOff:
		h.env.Logger.Warn(string(event.ClockOff),
			"ahead", own.Sub(c.borrowed).Round(time.Millisecond))
	case h.self.ClockOff && !self.ClockOff:
		h.env.Logger.Info(string(event.ClockAgrees))
	}
	h.setCondition(h.env.Node, &h.self, self)
}

func near(a, b base.Time, within time.Duration) bool { return max(a, b) <= min(a, b).Add(within) }
