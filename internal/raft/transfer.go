package raft

import "github.com/shardd/shardd/internal/base"

// transfer is a handover of leadership under way (thesis 3.10). The zero value is none.
type transfer struct {
	to        base.Member
	ticksLeft int
	// told means that the target was told to campaign in this tick.
	told bool
}

func (t *transfer) active() bool { return t.ticksLeft > 0 }

func (t *transfer) tick() {
	t.ticksLeft--
	t.told = false
	if !t.active() {
		*t = transfer{}
	}
}

// Transfer hands leadership to a voter. Proposals are refused until that is done or an election
// timeout has passed. Asking again for the same voter does not prolong it; naming the leader ends it.
func (r *Raft) Transfer(to base.Member) error {
	switch {
	case r.role != Leader:
		return ErrNotLeader
	case !r.log.config().Votes(to):
		return ErrNotVoter
	case to == r.self:
		r.lead.transfer = transfer{}
	case to != r.lead.transfer.to:
		r.Wake()
		r.lead.transfer = transfer{to: to, ticksLeft: r.opts.ElectionTicks}
	}
	return nil
}

// handOver tells the target to campaign once it holds the whole log, so that it can win, and all
// of that is committed, so that no proposal is left in doubt.
func (r *Raft) handOver() {
	t, last := &r.lead.transfer, r.log.last()
	if t.active() && !t.told && r.lead.peer(t.to).match == last && r.log.commit == last {
		t.told = true
		r.lead.renounceLeases()
		r.send(Message{Kind: MsgTimeoutNow, To: t.to})
	}
}

// onTimeoutNow skips the pre-vote, which the others would ignore while they hear the leader.
func (r *Raft) onTimeoutNow() {
	if r.mayCampaign() {
		r.becomeCandidate(byTransfer)
	}
}
