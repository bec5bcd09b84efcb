package group

import (
	"errors"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// HasQueued reports whether Flush has something to propose.
func (r *Replica) HasQueued() bool { return len(r.proposals.queued) > 0 || r.timersNeedEntry() }

// mayPropose reports whether the leader has commands or timers for an entry, and nothing holds them back.
func (r *Replica) mayPropose() bool {
	// A node that has yet to compare its clock waits for a peer. If none comes, its entries have no stamp.
	if r.env.Uncompared && (r.env.Ticks < r.env.ElectionTicks || r.meta.Format < base.ClusterV2) {
		return false
	}
	if r.awaitsSchema() || r.standsStill() {
		return false
	}
	return r.HasQueued() && !r.raft.Status().Transferring && !r.leader.merge.deciding(&r.meta) && !r.leader.poll.Inquiring(&r.meta)
}

// propose turns the queue into entries, in a shard where every replica runs commands. The core takes none while too
// much is uncommitted. What it does not take stays queued until it does, or until the leadership ends.
func (r *Replica) propose() {
	for !r.meta.RunsOnce() && r.mayPropose() && !r.mayHaveUpgraded() {
		sections, count := r.proposals.next(r.env.EntryBytes)
		index, err := r.raft.Propose(raft.EntryCommands, wire.Commands{Head: r.stamp(), Sections: sections}.Encode())
		if errors.Is(err, raft.ErrBusy) {
			r.debug(event.TooMuchUncommitted)
		}
		if err != nil {
			return
		}
		if r.timersNeedEntry() {
			r.leader.timers = timerEntry{proposed: index}
		}
		r.proposals.proposed(raft.EntryID{Index: index, Term: r.seen.Term}, count)
	}
}

// mayHaveUpgraded reports whether an earlier leader's entries, which this one has yet to apply, could have made the shard
// one that runs commands once. They could also have taken locks, which an entry of commands would ignore.
func (r *Replica) mayHaveUpgraded() bool {
	return r.meta.Applied.Term < r.seen.Term && !r.meta.Space.FSM && r.group != base.ControllerGroup
}

// whyStuck explains a queue that does not move. Such a queue is refused, so that it stops holding the
// node's budgets.
func (r *Replica) whyStuck() *refusal.Error {
	if r.env.Uncompared {
		return refusal.New(refusal.Unavailable,
			"node %s has heard no other node since it started, so it cannot tell whether its clock is right: start another", r.env.Name)
	}
	if r.meta.Held() {
		return refusal.New(refusal.Busy, "shard %d stands still for a backup", r.group)
	}
	return refusal.New(refusal.Unavailable, "shard %d is not committing on node %s", r.group, r.env.Name)
}

// answerProposals answers the requests in the entries that have been applied.
func (r *Replica) answerProposals(answers []apply.Answers) {
	r.proposals.takeUpTo(r.meta.Applied.Index, func(p proposal) {
		for len(answers) > 0 && answers[0].Entry.Index < p.entry.Index {
			answers = answers[1:]
		}
		// An entry with the same index and another term is a later leader's, which replaced this one.
		if len(answers) == 0 || answers[0].Entry != p.entry {
			r.giveUp(p)
			return
		}
		sections := p.answers
		if sections == nil {
			sections = answers[0].Sections
		}
		for _, q := range p.requests {
			if !q.writes() {
				r.reads.awaitApply(r.env.newRead(q), p.entry.Index)
				continue
			}
			r.stats.load.Count(0, sections[0].Calls)
			r.answer(q, sections[0])
			sections = sections[1:]
		}
	})
}

// abandonProposals ends the wait for every entry after index, and for all that is queued.
func (r *Replica) abandonProposals(index base.Index) {
	r.refuseQueued(r.notLeader())
	r.proposals.takeAfter(index, r.giveUp)
}

// refuseQueued refuses the requests that wait for an entry. A refusal promises that nothing was applied, so a request
// that is partly in the log is told that its fate is unknown.
func (r *Replica) refuseQueued(why *refusal.Error) {
	begun, untouched := r.proposals.takeQueued()
	for _, q := range begun {
		unknown := refusal.New(refusal.Uncertain, "some of the commands are in the log of shard %d, but %v", r.group, why)
		r.replies.refuse(q, r.namingLeader(unknown))
	}
	r.replies.refuseAll(untouched, why)
}

// giveUp answers the requests of an entry whose fate is unknown. It never says that a command was not
// applied, because an entry that is overwritten here can survive on a follower that later wins.
func (r *Replica) giveUp(p proposal) {
	r.debug(event.OutcomeUnknown, "index", p.entry.Index)
	unknown := refusal.New(refusal.Uncertain, "node %s stopped leading shard %d with the command in its log", r.env.Name, r.group)
	for _, q := range p.requests {
		if q.writes() {
			r.replies.refuse(q, r.namingLeader(unknown))
		} else {
			r.replies.refuse(q, r.notLeader())
		}
	}
}
