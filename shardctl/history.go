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
	// avoidFactor makes a node wait longer than the shard that failed to move there, so that the next
	// attempt goes elsewhere.
	avoidFactor = 4

	// reserveTimeouts is how many election timeouts the balancer keeps off a shard that an operator has
	// asked for, so that the next attempt finds it free.
	reserveTimeouts = 5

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
	// bytes and rate are what the latest plan was based on.
	bytes uint64
	rate  float64

	// moved is when a move or transfer last ended, or zero.
	moved tick
	// reservedUntil is when an operator stops waiting for the shard.
	reservedUntil tick
	// keepLeaderUntil and keepNodesUntil are when the shard's leader and its nodes stop being an operator's choice.
	keepLeaderUntil, keepNodesUntil tick
	moving, resizing                backoff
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

// history returns what is remembered of a shard, which the caller may change.
func (b *balancer) history(group base.GroupID) *history {
	if b.histories[group] == nil {
		b.histories[group] = &history{}
	}
	return b.histories[group]
}

// reserve has the balancer let go of a shard that an operator has asked for.
func (b *balancer) reserve(group base.GroupID) {
	b.history(group).reservedUntil = b.ticks + b.timeouts(reserveTimeouts)
}

// reserved reports whether an operator is waiting for a shard.
func (b *balancer) reserved(group base.GroupID) bool { return b.ticks < b.history(group).reservedUntil }

// forgetChoices lets the balancer undo what operators have chosen for a shard.
func (b *balancer) forgetChoices(group base.GroupID) {
	b.history(group).keepLeaderUntil, b.history(group).keepNodesUntil = 0, 0
}

// onHold reports whether the controller is to start nothing on a shard unasked for now.
func (b *balancer) onHold(s *shard) bool {
	t := b.history(s.Group)
	return b.ticks < max(t.reservedUntil, t.moving.until)
}

// noteRows learns from rows that the layout has just taken.
func (b *balancer) noteRows(rows []row) {
	b.outdated = true
	for _, r := range rows {
		if op := (operation{OperationRow: r.GetOperation()}); op.node() != 0 {
			b.urgent = true
		} else if op.exists() && !op.running() {
			b.urgent = b.urgent || op.GetAutomatic()
			b.noteEnded(op)
		}
	}
}

// noteEnded notes how an operation has just ended.
func (b *balancer) noteEnded(op operation) {
	s := b.layout.shards[op.shard()]
	if s == nil || s.gone() {
		return
	}
	t, first := b.history(op.shard()), b.ticksIn(b.settings.Backoff)
	failed := op.GetAutomatic() && op.GetStatus().GetState() == sharddpb.Operation_STATE_FAILED && op.GetUndoing() != displaced
	switch op.kind() {
	case kindMove, kindTransfer:
		t.moved = b.ticks
		t.moving.note(failed, b.ticks, first, maxMoveDoublings)
		b.judgeTargets(op, s, failed && op.GetUndoing() != cancelled)
	case kindSplit, kindMerge:
		t.resizing.note(failed, b.ticks, first, maxResizeDoublings)
	}
	b.keepChoice(op, 0)
}

// judgeTargets avoids the nodes that a failed move was to add, and forgives those that s now reaches.
// A node that the controller hears and shards cannot reach would otherwise stay the best choice.
func (b *balancer) judgeTargets(op operation, s *shard, failed bool) {
	for _, id := range convertIDs[base.NodeID](op.GetVoters()) {
		if failed && !s.heldBy(id) {
			wait := b.avoided[id]
			wait.note(true, b.ticks, avoidFactor*b.ticksIn(b.settings.Backoff), maxMoveDoublings)
			b.avoided[id] = wait
		} else if !failed && s.heldBy(id) && !b.behind(s, id) {
			delete(b.avoided, id)
		}
	}
}

// keepChoice keeps the balancer from undoing what an operator chose in an operation that ended age ago.
func (b *balancer) keepChoice(op operation, age time.Duration) {
	until := b.ticks + b.ticksIn(b.settings.HandsOff-age)
	switch stopped := op.GetAutomatic() && op.GetUndoing() == cancelled; {
	case stopped && op.right() != 0:
		b.history(op.shard()).resizing.until = until
	case stopped:
		b.history(op.shard()).keepNodesUntil = until
	case op.kind() == kindTransfer && !op.GetAutomatic() && op.GetStatus().GetState() == sharddpb.Operation_STATE_DONE:
		b.history(op.shard()).keepLeaderUntil = until
	}
}

// loadChoices has a new leader respect what operators chose under earlier ones. Only the wall
// clock can tell how long ago that was.
func (b *balancer) loadChoices(now base.Time) {
	for _, ended := range b.layout.operations.ended {
		for _, op := range ended {
			if age := max(0, now.Std().Sub(base.Time(op.GetStatus().GetEnded()).Std())); age < b.settings.HandsOff {
				b.keepChoice(op, age)
			}
		}
	}
}

func rateOf(report *pb.Report) float64 {
	return report.GetReadsPerSecond() + report.GetWritesPerSecond()
}

// noteReport calls for a new plan if a report could change it.
func (b *balancer) noteReport(report *pb.Report, news reportNews) {
	old, s := news.previous, b.layout.shards[base.GroupID(report.GetShard().GetShard())]
	switch {
	case !news.latest || b.outdated || s == nil:
	case old == nil || news.newSender || report.GetTerm() != old.GetTerm() || report.GetLeading() != old.GetLeading():
		b.outdated = true
	case s.Group != base.ControllerGroup:
		t, limits, bytes, rate := b.history(s.Group), b.settings.thresholds(s.space.row), report.GetBytes(), rateOf(report)
		b.outdated = report.GetMeasured() != old.GetMeasured() || (report.HotKey == nil) != (old.HotKey == nil) ||
			limits.Hot(rate) != t.hot.holds || limits.Cold(rate) != t.cold.holds ||
			(bytes > limits.SplitBytes) != (t.bytes > limits.SplitBytes) ||
			math.Abs(float64(bytes)-float64(t.bytes)) > drift*float64(t.bytes) ||
			math.Abs(rate-t.rate) > drift*t.rate+rateNoise
	}
}
