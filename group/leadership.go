package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// steering is what a leader means to do about its group. It ends with the leadership.
type steering struct {
	// target is the move that a leader has been ordered to make.
	target *pb.Reconfigure
	chase  chase
	// handovers counts a leader's tries, so that each picks another successor.
	handovers int
	// restUntil is the tick before which it tries no more. Commands wait during a handover, so
	// they need a turn between two that fail.
	restUntil int
	// begun is the entry with which it last began a merge.
	begun  base.Index
	drive  drive
	firing firing
	// leased is set once it has served a read under a lease.
	leased bool

	poll    poll
	rebuild rebuild
}

// Reconsider says that this node's condition, or a peer's, has changed.
func (r *Replica) Reconsider() {
	r.raft.SetPassive(r.parked != "" || r.env.Host.Condition(r.env.Node).Leaving)
	r.noRoom = r.checkDisks()
}

// StepDown gives up leadership with no successor, for a node that cannot write its log. A leader
// that sleeps has nothing to write, and could not tell its followers.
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
	if r.shouldHandOver() && r.env.Ticks >= r.steering.restUntil {
		if successors := r.successors(); len(successors) > 0 {
			r.transfer(successors[r.steering.handovers%len(successors)])
			r.steering.handovers++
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
	config, self := r.raft.Config(), r.env.Host.Condition(r.env.Node)
	return r.parked != "" || self.Leaving || self.DiskFull && r.group != base.ControllerGroup || self.ClockOff && r.betterTimekeeper() ||
		config.Index <= r.meta.Applied.Index && !slices.Contains(config.Voters, r.self)
}

// CanHandOver reports whether the replica leads, and some other could.
func (r *Replica) CanHandOver() bool {
	return r.raft.Status().Role == raft.Leader && len(r.successors()) > 0
}

// successors lists the replicas that could lead, starting at a place that differs from group to
// group, so that a node's leaderships spread. Those whose clocks are off are the last resort.
func (r *Replica) successors() []base.Member {
	lastResort := !r.betterTimekeeper()
	return slices.DeleteFunc(r.ranked(), func(m base.Member) bool { return !r.canLead(m) || r.clockOff(m) && !lastResort })
}

func (r *Replica) ranked() []base.Member {
	voters := r.raft.Config().Voters
	if len(voters) == 0 {
		return nil
	}
	start := int(r.group % base.GroupID(len(voters)))
	return slices.Concat(voters[start:], voters[:start])
}

func (r *Replica) canLead(m base.Member) bool {
	c := r.env.Host.Condition(m.Node)
	return m != r.self && slices.Contains(r.raft.Config().Voters, m) && r.caughtUp(m) &&
		!c.Leaving && (!c.DiskFull || r.group == base.ControllerGroup)
}

func (r *Replica) transfer(to base.Member) {
	if err := r.raft.Transfer(to); err == nil {
		r.debug("handing over", "to", to.Node)
		r.steering.restUntil = r.env.Ticks + r.env.ElectionTicks*3/2
	}
}

// A node whose clock is off knows the time only from its peers' beats. So it leads a group only if
// no other replica can: it hands over, and is passed over as a successor. It may still win an
// election, which keeps the group available, and then hands over in turn.

func (r *Replica) clockOff(m base.Member) bool { return r.env.Host.Condition(m.Node).ClockOff }

// betterTimekeeper reports whether a replica with a good clock could take over from this leader.
func (r *Replica) betterTimekeeper() bool {
	return slices.ContainsFunc(r.raft.Config().Voters, func(m base.Member) bool { return r.canLead(m) && !r.clockOff(m) })
}
