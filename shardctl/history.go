package shardctl

import (
	"math"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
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
	resized observe.Tick
	hot     streak
	cold    streak
	// bytes and rate are what the latest plan was based on.
	bytes uint64
	rate  float64

	// moved is when a move or transfer last ended, or zero.
	moved observe.Tick
	// reservedUntil is when an operator stops waiting for the shard.
	reservedUntil observe.Tick
	// keepLeaderUntil and keepNodesUntil are when the shard's leader and its nodes stop being an operator's choice.
	keepLeaderUntil, keepNodesUntil observe.Tick
	moving, resizing                backoff
	// oneKeyAt is the shard's commit index when a split last found too few keys there. Until that moves, another would only wake it.
	oneKeyAt base.Index
}

// streak times a condition that has held without a break.
type streak struct {
	holds bool
	since observe.Tick
}

func (s *streak) note(holds bool, now observe.Tick) {
	if holds != s.holds {
		s.holds, s.since = holds, now
	}
}

// backoff spaces out the attempts at something that keeps failing.
type backoff struct {
	failures int
	until    observe.Tick
}

func (b *backoff) note(failed bool, now, first observe.Tick, maxDoublings int) {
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
	b.history(group).reservedUntil = b.Ticks + b.Timeouts(reserveTimeouts)
}

// reserved reports whether an operator is waiting for a shard.
func (b *balancer) reserved(group base.GroupID) bool { return b.Ticks < b.history(group).reservedUntil }

// forgetChoices lets the balancer undo what operators have chosen for a shard.
func (b *balancer) forgetChoices(group base.GroupID) {
	b.history(group).keepLeaderUntil, b.history(group).keepNodesUntil = 0, 0
}

// onHold reports whether the controller is to start nothing on a shard unasked for now.
func (b *balancer) onHold(s *layout.Shard) bool {
	t := b.history(s.Group)
	return b.Ticks < max(t.reservedUntil, t.moving.until)
}

// noteRows learns from rows that the layout has just taken.
func (b *balancer) noteRows(rows []layout.Row) {
	b.outdated = true
	for _, r := range rows {
		if op := (layout.Operation{OperationRow: r.GetOperation()}); op.NodeID() != 0 {
			b.urgent = true
		} else if op.Exists() && !op.Running() {
			b.urgent = b.urgent || op.GetAutomatic()
			b.noteEnded(op)
		}
	}
}

// noteEnded notes how an operation has just ended.
func (b *balancer) noteEnded(op layout.Operation) {
	s := b.Layout.Shards[op.Shard()]
	if s == nil || s.Gone() {
		return
	}
	t, first := b.history(op.Shard()), b.TicksIn(b.Settings.Backoff)
	failed := op.GetAutomatic() && op.GetStatus().GetState() == sharddpb.Operation_STATE_FAILED &&
		op.GetUndoing() != displaced
	switch op.Kind() {
	case layout.KindMove, layout.KindTransfer:
		t.moved = b.Ticks
		t.moving.note(failed, b.Ticks, first, maxMoveDoublings)
		b.judgeTargets(op, s, failed && op.GetUndoing() != cancelled)
	case layout.KindSplit, layout.KindMerge:
		t.resizing.note(failed, b.Ticks, first, maxResizeDoublings)
		if failed && op.GetStatus().GetError() == tooFewKeys(s.Group) {
			t.oneKeyAt = base.Index(b.ReportOf(s).GetCommit())
		}
	}
	b.keepChoice(op, 0)
}

// judgeTargets avoids the nodes that a failed move was to add, and forgives those that s now reaches.
// A node that the controller hears and shards cannot reach would otherwise stay the best choice.
func (b *balancer) judgeTargets(op layout.Operation, s *layout.Shard, failed bool) {
	for _, id := range layout.ConvertIDs[base.NodeID](op.GetVoters()) {
		if failed && !s.HeldBy(id) {
			wait := b.avoided[id]
			wait.note(true, b.Ticks, avoidFactor*b.TicksIn(b.Settings.Backoff), maxMoveDoublings)
			b.avoided[id] = wait
		} else if !failed && s.HeldBy(id) && !b.Behind(s, id) {
			delete(b.avoided, id)
		}
	}
}

// keepChoice keeps the balancer from undoing what an operator chose in an operation that ended age ago.
func (b *balancer) keepChoice(op layout.Operation, age time.Duration) {
	until := b.Ticks + b.TicksIn(b.Settings.HandsOff-age)
	switch stopped := op.GetAutomatic() && op.GetUndoing() == cancelled; {
	case stopped && op.Right() != 0:
		b.history(op.Shard()).resizing.until = until
	case stopped:
		b.history(op.Shard()).keepNodesUntil = until
	case op.Kind() == layout.KindTransfer && !op.GetAutomatic() &&
		op.GetStatus().GetState() == sharddpb.Operation_STATE_DONE:
		b.history(op.Shard()).keepLeaderUntil = until
	}
}

// loadChoices has a new leader respect what operators chose under earlier ones. Only the wall
// clock can tell how long ago that was.
func (b *balancer) loadChoices(now base.Time) {
	for _, ended := range b.Layout.Operations.Ended {
		for _, op := range ended {
			if age := max(0, now.Std().Sub(base.Time(op.GetStatus().GetEnded()).Std())); age < b.Settings.HandsOff {
				b.keepChoice(op, age)
			}
		}
	}
}

func rateOf(report *pb.Report) float64 {
	return report.GetReadsPerSecond() + report.GetWritesPerSecond()
}

// noteReport calls for a new plan if a report could change it.
func (b *balancer) noteReport(report *pb.Report, news observe.ReportNews) {
	old, s := news.Previous, b.Layout.Shards[base.GroupID(report.GetShard().GetShard())]
	switch {
	case !news.Latest || b.outdated || s == nil:
	case old == nil || news.NewSender || report.GetTerm() != old.GetTerm() || report.GetLeading() != old.GetLeading():
		b.outdated = true
	case s.Group != base.ControllerGroup:
		t, limits, bytes, rate := b.history(s.Group), b.Settings.Thresholds(s.Owner.Row), report.GetBytes(), rateOf(report)
		b.outdated = report.GetMeasured() != old.GetMeasured() || (report.HotKey == nil) != (old.HotKey == nil) ||
			limits.Hot(rate) != t.hot.holds || limits.Cold(rate) != t.cold.holds ||
			(bytes > limits.SplitBytes) != (t.bytes > limits.SplitBytes) ||
			math.Abs(float64(bytes)-float64(t.bytes)) > drift*float64(t.bytes) ||
			math.Abs(rate-t.rate) > drift*t.rate+rateNoise
	}
}
