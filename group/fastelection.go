package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/raft"
)

// fastElection has a follower campaign before its election timeout, when its leader is known to be gone.
// The followers take turns in order of rank, so that their votes do not split. Each campaign begins with a
// pre-vote, so a mistake deposes nobody. With leases on, the turns start when the follower's promise to
// the old leader has run out.
type fastElection struct {
	// ticksLeft is how much longer the fast election lasts, and turnIn counts down to the next campaign.
	ticksLeft, turnIn int
	// term is the replica's term at the last tick.
	term base.Term
	// rateLimited is true for a group that was asleep. When a node dies, thousands of these lose their
	// leader at once, so their elections are spread over several ticks. Groups with waiting clients go first.
	rateLimited bool
}

func (e *fastElection) running() bool { return e.ticksLeft > 0 }

// tick advances a running election, and reports whether it is this replica's turn to campaign. bound says
// that a promise still keeps it from doing so.
func (e *fastElection) tick(status raft.Status, bound bool) bool {
	if bound && status.Leader.Node == 0 {
		return false
	}
	e.ticksLeft--
	switch {
	case status.Leader.Node != 0:
		e.ticksLeft = 0
	case status.Term != e.term:
		e.term = status.Term // Another replica's election is under way, and gets a tick to finish.
	case e.turnIn > 1:
		e.turnIn--
	default:
		return true
	}
	return false
}

// Died says that node's process is known to be dead.
func (r *Replica) Died(node base.NodeID) {
	if r.raft.Status().Leader.Node == node && !r.life.removed() {
		r.debug(event.LeaderDied)
		r.startFastElection(node, 0)
	}
}

// Silent says that nothing has come from a node for an election timeout. The groups that it led have all waited that
// long, so they need not each wait out a random timeout of their own.
func (r *Replica) Silent(node base.NodeID) {
	if r.raft.Status().Leader.Node == node && !r.life.removed() {
		r.debug(event.LeaderWentSilent)
		r.startFastElection(node, 0)
	}
}

// startFastElection gives up on the leader. If delay is not zero, the campaigns are rate-limited, and the
// first in rank gets that many more ticks to get round to its own.
func (r *Replica) startFastElection(leader base.NodeID, delay int) {
	r.raft.ForgetLeader()
	rank := slices.Index(slices.DeleteFunc(r.members.ranked(), func(m base.Member) bool { return m.Node == leader }), r.self)
	if rank < 0 {
		return
	}
	r.election = fastElection{ticksLeft: r.env.ElectionTicks, turnIn: rank + delay, term: r.raft.Status().Term, rateLimited: delay > 0}
	if r.raft.UnderPromise() {
		r.debug(event.ElectionAwaitsLease)
		r.election.turnIn++ // The first in rank has to wait for a tick too.
	} else if rank == 0 {
		r.election.turnIn = 0
		r.campaignEarly()
	}
}

func (r *Replica) campaignEarly() {
	if r.election.rateLimited {
		if r.env.Campaigns == 0 {
			r.debug(event.CampaignPutOff)
			return
		}
		r.env.Campaigns--
	}
	r.raft.Campaign()
	r.election.turnIn = max(2, len(r.raft.Config().Voters)-1)
}
