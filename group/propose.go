package group

import (
	"errors"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
)

// HasQueued reports whether Flush has something to propose.
func (r *Replica) HasQueued() bool { return len(r.proposals.queued) > 0 || r.timersNeedEntry() }

// propose turns the queue into entries. The core takes none during a transfer, or while too much is
// uncommitted. What it does not take stays queued until it does, or until the leadership ends.
func (r *Replica) propose() {
	// A node that has yet to compare its clock waits for a peer. If none comes, its entries have no stamp.
	if r.env.Uncompared && (r.env.Ticks < r.env.ElectionTicks || r.meta.Format < base.ClusterV2) {
		return
	}
	for r.HasQueued() && !r.raft.Status().Transferring && !r.leader.merge.deciding(&r.meta) && !r.leader.poll.Inquiring(&r.meta) {
		sections, count := r.proposals.next(r.env.EntryBytes)
		commands := r.stamp()
		commands.Sections = sections
		index, err := r.raft.Propose(raft.EntryCommands, commands.Encode())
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

// whyStuck explains a queue that does not move. Such a queue is refused, so that it stops holding the
// node's budgets.
func (r *Replica) whyStuck() *refusal.Error {
	if r.env.Uncompared {
		return refusal.New(refusal.Unavailable,
			"node %s has heard no other node since it started, so it cannot tell whether its clock is right: start another", r.env.Name)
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
		sections := answers[0].Sections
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
	r.replies.refuseAll(r.proposals.takeQueued(), r.notLeader())
	r.proposals.takeAfter(index, r.giveUp)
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
