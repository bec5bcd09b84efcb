package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// haste is a follower's early campaigning, when its leader is known to be gone. Followers take turns
// in order of rank, so that votes do not split. A pre-vote comes first, so a mistake deposes nobody.
// With leases on, the turns start when the promise to that leader has run out.
type haste struct {
	// ticks is how much longer it lasts, and turn counts down to the next campaign.
	ticks, turn int
	// term is the replica's term at the last tick.
	term base.Term
	// capped is set if nobody is waiting for the group, so its campaigns come out of Env.Campaigns.
	capped bool
}

// Died says that node's process is known to be dead.
func (r *Replica) Died(node base.NodeID) {
	if r.raft.Status().Leader.Node == node && r.removal == nil {
		r.debug("leader's process died")
		r.hasten(node, 0)
	}
}

// hasten gives up on the leader. delay, if not zero, caps the campaigns, and gives the first in rank
// that many more ticks to get round to its own.
func (r *Replica) hasten(leader base.NodeID, delay int) {
	r.raft.ForgetLeader()
	rank := slices.Index(slices.DeleteFunc(r.ranked(), func(m base.Member) bool { return m.Node == leader }), r.self)
	if rank < 0 {
		return
	}
	r.haste = haste{ticks: r.env.ElectionTicks, turn: rank + delay, term: r.raft.Status().Term, capped: delay > 0}
	if r.raft.Bound() {
		r.debug("election waits for a promise")
		r.haste.turn++ // the first in rank has to wait for a tick too
	} else if rank == 0 {
		r.haste.turn = 0
		r.campaignInHaste()
	}
}

func (r *Replica) campaignInHaste() {
	if r.haste.capped {
		if r.env.Campaigns == 0 {
			r.debug("campaign put off")
			return
		}
		r.env.Campaigns--
	}
	r.raft.Campaign()
	r.haste.turn = max(2, len(r.raft.Config().Voters)-1)
}

func (r *Replica) tickHaste() {
	h := &r.haste
	if h.ticks == 0 {
		return
	}
	status := r.raft.Status()
	if r.raft.Bound() && status.Leader.Node == 0 {
		return
	}
	h.ticks--
	switch {
	case status.Leader.Node != 0:
		h.ticks = 0
	case status.Term != h.term:
		h.term = status.Term // an election is under way: give it a tick
	case h.turn > 1:
		h.turn--
	default:
		r.campaignInHaste()
	}
}
