package group

import "github.com/shardd/shardd/internal/base"

const (
	// chaseTimeouts is how many election timeouts a learner has to gain on the leader.
	chaseTimeouts = 10
	// yieldTicks is in how many ticks a leader that gives way proposes during just one.
	yieldTicks = 4
)

// chase is how a move's last learner fares against the load. Commits do not wait for learners, so a
// shard can be written faster than they copy, and the move would then last as long as the load.
type chase struct {
	ticks int
	// match and behind are where it stood when that was last looked at, and how many bytes it lacked.
	match  base.Index
	behind int
	// losing is set if it copies but has not gained. One that copies nothing is not waited for.
	losing bool
}

func (r *Replica) tickChase() {
	c, match := &r.steering.chase, r.lastLearner()
	if match == 0 {
		*c = chase{}
		return
	}
	if c.ticks%(chaseTimeouts*r.env.ElectionTicks) == 0 {
		behind := r.raft.LogBytes(match)
		if c.losing = c.ticks > 0 && match > c.match && (c.losing || behind >= c.behind); c.losing {
			r.debug("gives way to its learners")
		}
		c.match, c.behind = match, behind
	}
	c.ticks++
}

// lastLearner returns the lowest match among the learners that take the log and hold a move up, or zero.
func (r *Replica) lastLearner() (match base.Index) {
	if r.steering.target == nil {
		return 0
	}
	for _, m := range r.raft.Config().Learners {
		if p, ok := r.raft.Progress(m); ok && r.takesLog(m, p) && !r.caughtUp(m) && (match == 0 || p.Match < match) {
			match = p.Match
		}
	}
	return match
}

// givesWay reports whether commands are to wait, so that learners can catch up.
func (r *Replica) givesWay() bool {
	return r.steering.chase.losing && r.steering.chase.ticks%yieldTicks != 0
}
