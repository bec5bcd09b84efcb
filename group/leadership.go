package group

import (
	"slices"

	"github.com/shardd/shardd/group/divergence"
	"github.com/shardd/shardd/group/follow"
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// leadership is what a leader means to do about its group. All of it ends with the leadership.
type leadership struct {
	// target is the move that the leader has been ordered to make, if any.
	target   *pb.Reconfigure
	throttle learnerThrottle
	// handovers counts the leader's tries at handing over, so that each picks another successor.
	handovers int
	// restUntil is the tick before which it tries no further handover. Commands wait during one, so they
	// need a turn between two that fail.
	restUntil int
	merge     mergeDriver
	timers    timerEntry
	chain     deltaChain
	errands   errands
	followers follow.Table[follower]
	// holdStep is the latest hold or release that the leader has proposed.
	holdStep base.Index
	// putOff is the latest timer whose handler the leader could not run, if any.
	putOff *apply.Misfire
	// usedLease is set once the leader has served a read under a lease.
	usedLease bool
	poll      divergence.Poll
	rebuild   rebuild
}

// noticeLeadership looks at the core's status, and gives up on what rested on a leadership that has ended.
func (r *Replica) noticeLeadership() {
	was, now := r.seen, r.raft.Status()
	r.seen = now
	if was.Established != now.Established {
		r.stats.changed = true
	}
	if was.Term == now.Term && was.Leader == now.Leader {
		return
	}
	r.replies.refuseAll(r.reads.takeUnconfirmed(), r.notLeader())
	if was.Role == raft.Leader {
		r.abandonProposals(now.Commit)
		r.refuseWatches(r.notLeader())
		r.leader = leadership{}
		r.stats.changed = true
	}
	if now.Role == raft.Leader {
		r.debug(event.Elected)
		r.env.Elected++
		r.stats.ledIn = now.Term
		r.wake()
	}
}

// Reconsider says that this node's condition, or a peer's, has changed.
func (r *Replica) Reconsider() {
	r.raft.SetPassive(r.life.parked() || r.members.condition(r.self).Leaving)
	r.noRoom = r.members.checkDisks()
}

// StepDown gives up leadership with no successor, for a node that cannot write its log. A leader that
// sleeps keeps its place, since it has nothing to write and could not tell its followers.
func (r *Replica) StepDown() {
	if !r.raft.Asleep() {
		r.raft.StepDown()
	}
}

// steer takes a leader's next step in a handover, a merge or a move.
func (r *Replica) steer() {
	if r.seen.Role != raft.Leader || r.seen.Transferring {
		return
	}
	if r.shouldHandOver() && r.env.Ticks >= r.leader.restUntil {
		if successors := r.members.successors(); len(successors) > 0 {
			r.transfer(successors[r.leader.handovers%len(successors)])
			r.leader.handovers++
			return
		}
	}
	switch {
	case !r.seen.Established || r.meta.Frozen():
	case r.meta.Merging():
		r.driveMerge()
	default:
		r.reconfigure()
	}
}

func (r *Replica) shouldHandOver() bool {
	config, own := r.raft.Config(), r.members.condition(r.self)
	votedOut := config.Index <= r.meta.Applied.Index && !slices.Contains(config.Voters, r.self)
	return r.life.parked() || votedOut || own.Leaving ||
		own.DiskFull && r.group != base.ControllerGroup || own.ClockOff && r.members.anyCanLeadWell()
}

// CanHandOver reports whether the replica leads, and some other could.
func (r *Replica) CanHandOver() bool {
	return r.raft.Status().Role == raft.Leader && len(r.members.successors()) > 0
}

func (r *Replica) transfer(to base.Member) {
	if r.raft.Transfer(to) == nil {
		r.debug(event.HandingOver, "to", to.Node)
		r.leader.restUntil = r.env.Ticks + r.env.ElectionTicks*3/2
	}
}
