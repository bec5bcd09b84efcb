package shardctl

import (
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
)

// timeAhead returns how far a shard's time is ahead of its leader's clock, as far as that is known.
func (v *view) timeAhead(s *shard) time.Duration {
	if !v.reportOf(s).GetLeading() {
		return 0
	}
	return time.Duration(v.reportOf(s).GetAhead()) * time.Microsecond
}

// timesApart reports whether two shards keep different times. A merge takes the later, which would
// fire the other shard's timers early.
func (v *view) timesApart(a, b *shard) bool {
	return (v.timeAhead(a) - v.timeAhead(b)).Abs() > base.MaxStandstill
}

func checkSameTime(v *view, left, right *shard) *refusal.Error {
	if !v.timesApart(left, right) {
		return nil
	}
	return refusal.New(refusal.Conflict, "the times of shards %d and %d are %v apart, so a merge would fire timers early; \"shardctl status\" says which is ahead",
		left.Group, right.Group, (v.timeAhead(left) - v.timeAhead(right)).Abs().Round(time.Second))
}

// Created returns when a space was made or, if it is a restored one, when its restore began.
func (c *Controller) Created(id base.SpaceID) base.Time { return c.layout.spaces[id].created }

// aheadNotes names the shards whose time is ahead of the clocks. They serve all the same.
func (r *reporter) aheadNotes() []string {
	var notes problems
	for s := range r.layout.userShards() {
		if ahead := r.view.timeAhead(s); ahead > base.MaxStandstill {
			notes.add("the time of shard %d of space %q is %v ahead of its leader's clock, since a clock is or was wrong; durations run at the true rate, "+
				"and a backup and restore sets the time right", s.Group, s.Space.Name, ahead.Round(time.Second))
		}
	}
	return notes.lines
}
