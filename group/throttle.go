package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
)

const (
	// throttleTimeouts is how many election timeouts a learner has to gain on the leader.
	throttleTimeouts = 10
	// A throttled leader proposes during just one tick in throttleTicks.
	throttleTicks = 4
)

// learnerThrottle slows a leader down for the sake of a move. Commits do not wait for learners, so a shard
// can be written faster than they copy, and the move would then last as long as the load.
type learnerThrottle struct {
	ticks int
	// lastMatch is where the slowest learner stood at the last look, and lastBehind how many bytes it lacked.
	lastMatch  base.Index
	lastBehind int
	throttled  bool
}

// tick notes where the slowest learner stands, and looks at its progress once in each period. It reports
// whether it has just decided to throttle. A learner that copies nothing is not waited for.
func (t *learnerThrottle) tick(period int, match base.Index, behind int) bool {
	firstLook, looks := t.ticks == 0, t.ticks%period == 0
	t.ticks++
	if !looks {
		return false
	}
	copying := match > t.lastMatch
	gaining := behind < t.lastBehind
	t.throttled = !firstLook && copying && (t.throttled || !gaining)
	t.lastMatch, t.lastBehind = match, behind
	return t.throttled
}

// holdsCommands reports whether commands are to wait in this tick.
func (t *learnerThrottle) holdsCommands() bool { return t.throttled && t.ticks%throttleTicks != 0 }

func (r *Replica) tickThrottle() {
	var match base.Index
	if r.leader.target != nil {
		match = r.members.slowestLearner()
	}
	if match == 0 {
		r.leader.throttle = learnerThrottle{}
	} else if r.leader.throttle.tick(throttleTimeouts*r.env.ElectionTicks, match, r.raft.LogBytes(match)) {
		r.debug(event.LearnersThrottle)
	}
}
