package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
)

// steering is what a replica means to do about its group's leadership and members.
type steering struct {
	// target is the move that a leader has been ordered to make.
	target *pb.Reconfigure
	// handovers counts a leader's tries, so that each picks another successor.
	handovers int
	// full is why a leader takes no commands, if too many disks are full.
	full *refusal.Error

	// haste is how many more ticks a follower whose leader's process died may campaign early,
	// hasteTurn counts down to its turn, and hasteTerm is its term at the last tick.
	haste     int
	hasteTurn int
	hasteTerm base.Term
}

// Reconsider says that this node's condition, or a peer's, has changed.
func (r *Replica) Reconsider() {
	r.raft.SetPassive(r.parked != "" || r.env.Host.Condition(r.env.Node).Leaving)
	r.steering.full = r.checkDisks()
}

// StepDown gives up leadership with no successor, for a node that cannot write its log.
func (r *Replica) StepDown() { r.raft.StepDown() }

// steer takes a leader's next step in a handover or a move.
func (r *Replica) steer() {
	if r.seen.Role != raft.Leader || r.seen.Transferring {
		return
	}
	if r.shouldHandOver() {
		if successors := r.successors(); len(successors) > 0 {
			r.transfer(successors[r.steering.handovers%len(successors)])
			r.steering.handovers++
			return
		}
	}
	if r.seen.Established {
		r.reconfigure()
	}
}

func (r *Replica) shouldHandOver() bool {
	config, self := r.raft.Config(), r.env.Host.Condition(r.env.Node)
	return r.parked != "" || self.Leaving || self.DiskFull && r.group != base.ControllerGroup ||
		config.Index <= r.meta.Applied.Index && !slices.Contains(config.Voters, r.self)
}

// CanHandOver reports whether the replica leads, and some other could.
func (r *Replica) CanHandOver() bool {
	return r.raft.Status().Role == raft.Leader && len(r.successors()) > 0
}

// successors lists the replicas that could lead, starting at a place that differs from group to
// group, so that a node's leaderships spread.
func (r *Replica) successors() []base.Member {
	return slices.DeleteFunc(r.ranked(), func(m base.Member) bool { return !r.canLead(m) })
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
	}
}

// Died says that node's process is known to be dead. If it led, its followers need not wait out an
// election timeout. They campaign in order of rank, a tick apart, so that votes do not split.
func (r *Replica) Died(node base.NodeID) {
	status := r.raft.Status()
	if status.Leader.Node != node || r.removal != nil {
		return
	}
	r.debug("leader's process died")
	r.raft.ForgetLeader()
	rank := slices.Index(slices.DeleteFunc(r.ranked(), func(m base.Member) bool { return m.Node == node }), r.self)
	if rank < 0 {
		return
	}
	r.steering.haste, r.steering.hasteTurn, r.steering.hasteTerm = r.env.ElectionTicks, rank, status.Term
	if rank == 0 {
		r.campaignInHaste()
	}
}

func (r *Replica) campaignInHaste() {
	r.raft.Campaign()
	r.steering.hasteTurn = max(2, len(r.raft.Config().Voters)-1)
}

func (r *Replica) tickSteering() {
	s := &r.steering
	if s.haste == 0 {
		return
	}
	status := r.raft.Status()
	s.haste--
	switch {
	case status.Leader.Node != 0:
		s.haste = 0
	case status.Term != s.hasteTerm:
		s.hasteTerm = status.Term // an election is under way: give it a tick
	case s.hasteTurn > 1:
		s.hasteTurn--
	default:
		r.campaignInHaste()
	}
}
