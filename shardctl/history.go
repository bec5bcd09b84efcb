package shardctl

import (
	"math"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// A failure doubles the wait before the next attempt, up to so many times. Moves stop early,
	// because a repair may be waiting behind one.
	maxMoveDoublings   = 5
	maxResizeDoublings = 8
	// shunFactor makes a node wait longer than the shard that failed to move there, so that the next
	// attempt goes elsewhere.
	shunFactor = 4

	// drift is the fraction by which a shard's size or rate must change to be worth a new plan, and
	// rateNoise the calls a second that never are.
	drift     = 0.125
	rateNoise = 20
)

// history is what the balancer remembers of a shard. A new leader has none, so it starts every
// clock afresh and acts later, never sooner.
type history struct {
	// epoch has been the shard's since resized.
	epoch   base.Epoch
	resized tick
	hot     streak
	cold    streak
	// bytes and rate are the figures of the latest plan.
	bytes uint64
	rate  float64

	// moved is when a move or transfer last ended, or zero.
	moved tick
	// Until claimed an operator is waiting for the shard. Until spared its leader is an operator's
	// choice, and until vetoed so are its nodes.
	claimed, spared, vetoed tick
	moving, resizing        backoff
}

// streak times a condition that has held without a break.
type streak struct {
	holds bool
	since tick
}

func (s *streak) note(holds bool, now tick) {
	if holds != s.holds {
		s.holds, s.since = holds, now
	}
}

// backoff spaces out the attempts at something that keeps failing.
type backoff struct {
	failures int
	until    tick
}

func (b *backoff) note(failed bool, now, first tick, maxDoublings int) {
	if !failed {
		*b = backoff{}
		return
	}
	b.until = now + first<<min(b.failures, maxDoublings)
	b.failures++
}

// resting reports whether the controller is to start nothing on a shard unasked for now.
func (c *Controller) resting(s *shard) bool {
	t := c.track(s.Group)
	return c.ticks < max(t.claimed, t.moving.until)
}

// observe learns from rows that the layout has just taken.
func (c *Controller) observe(rows []row) {
	b := &c.lead.balancer
	b.stirred = true
	for _, r := range rows {
		if r.key.table != operationTable {
			continue
		}
		if op := (operation{r.GetOperation()}); op.node() != 0 {
			b.urgent = true
		} else if !op.running() {
			b.urgent = b.urgent || op.GetAutomatic()
			c.remember(op)
		}
	}
}

// remember notes how an operation has just ended.
func (c *Controller) remember(op operation) {
	s := c.layout.shards[op.shard()]
	if s == nil || s.gone() {
		return
	}
	t, first := c.track(op.shard()), c.ticksIn(c.opts.Balancing.Backoff)
	failed := op.GetAutomatic() && op.GetStatus().GetState() == sharddpb.Operation_STATE_FAILED && op.GetUndoing() != displaced
	switch op.kind() {
	case kindMove, kindTransfer:
		t.moved = c.ticks
		t.moving.note(failed, c.ticks, first, maxMoveDoublings)
		c.judgeTargets(op, s, failed && op.GetUndoing() != cancelled)
	case kindSplit, kindMerge:
		t.resizing.note(failed, c.ticks, first, maxResizeDoublings)
	}
	c.respect(op, 0)
}

// judgeTargets shuns the nodes that a failed move was to add, and forgives those that s now reaches.
// A node that the controller hears and shards cannot reach would otherwise stay the best choice.
func (c *Controller) judgeTargets(op operation, s *shard, failed bool) {
	shunned := c.lead.balancer.shunned
	for _, id := range convertIDs[base.NodeID](op.GetVoters()) {
		if failed && !s.heldBy(id) {
			wait := shunned[id]
			wait.note(true, c.ticks, shunFactor*c.ticksIn(c.opts.Balancing.Backoff), maxMoveDoublings)
			shunned[id] = wait
		} else if !failed && s.heldBy(id) && !c.behind(s, id) {
			delete(shunned, id)
		}
	}
}

// respect keeps the balancer from undoing what an operator chose in an operation that ended age ago.
func (c *Controller) respect(op operation, age time.Duration) {
	until := c.ticks + c.ticksIn(c.opts.Balancing.HandsOff-age)
	switch vetoed := op.GetAutomatic() && op.GetUndoing() == cancelled; {
	case vetoed && op.right() != 0:
		c.track(op.shard()).resizing.until = until
	case vetoed:
		c.track(op.shard()).vetoed = until
	case op.kind() == kindTransfer && !op.GetAutomatic() && op.GetStatus().GetState() == sharddpb.Operation_STATE_DONE:
		c.track(op.shard()).spared = until
	}
}

// recallChoices has a new leader respect what operators chose under earlier ones. Only the wall
// clock can tell how long ago that was.
func (c *Controller) recallChoices() {
	for _, ended := range c.layout.operations.ended {
		for _, op := range ended {
			if age := max(0, c.now.Std().Sub(base.Time(op.GetStatus().GetEnded()).Std())); age < c.opts.Balancing.HandsOff {
				c.respect(op, age)
			}
		}
	}
}

func rateOf(report *pb.Report) float64 {
	return report.GetReadsPerSecond() + report.GetWritesPerSecond()
}

// weigh calls for a new plan if a report, which is about to replace the one in t, could change it.
func (c *Controller) weigh(t *tracker, from base.NodeID, report *pb.Report) {
	b, old := &c.lead.balancer, t.report
	s := c.layout.shards[base.GroupID(report.GetShard().GetShard())]
	switch {
	case b.stirred || s == nil:
	case old == nil || from != t.from || report.GetTerm() != old.GetTerm() || report.GetLeading() != old.GetLeading():
		b.stirred = true
	case s.Group != base.ControllerGroup:
		limits, bytes, rate := c.thresholds(s.space.row), report.GetBytes(), rateOf(report)
		b.stirred = report.GetMeasured() != old.GetMeasured() || (report.HotKey == nil) != (old.HotKey == nil) ||
			limits.Hot(rate) != t.hot.holds || limits.Cold(rate) != t.cold.holds ||
			(bytes > limits.SplitBytes) != (t.bytes > limits.SplitBytes) ||
			math.Abs(float64(bytes)-float64(t.bytes)) > drift*float64(t.bytes) ||
			math.Abs(rate-t.rate) > drift*t.rate+rateNoise
	}
}
