package group

import (
	"errors"
	"slices"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
)

// proposals is the requests that go through the log: commands, and reads that ask to.
type proposals struct {
	// queued are in no entry yet, so refusing them is certain. Only a leader has any.
	queued []request
	// waited counts the ticks since an entry last took from queued.
	waited int
	// logged is in order of index.
	logged []proposal
}

// proposal is an entry that requests wait for. Those that write match its sections, in order.
type proposal struct {
	entry    raft.EntryID
	requests []request
}

// HasQueued reports whether Flush has something to propose.
func (r *Replica) HasQueued() bool { return len(r.proposals.queued) > 0 || r.mustFire() }

// propose turns the queue into entries. What the core will not take yet, during a transfer or with
// too much uncommitted, stays queued until it does or the leadership ends.
func (r *Replica) propose() {
	// A node that has yet to compare its clock waits for a peer. If none comes, its entries have no stamp.
	if r.env.Uncompared && (r.env.Ticks < r.env.ElectionTicks || r.meta.Format < base.ClusterV2) {
		return
	}
	for p := &r.proposals; r.HasQueued() && !r.raft.Status().Transferring && !r.deciding() && !r.inquiring(); {
		commands := r.stamp()
		taken := 0
		for bytes := 0; taken < len(p.queued) && bytes < r.env.EntryBytes; taken++ {
			if q := p.queued[taken]; q.writes() {
				commands.Sections = append(commands.Sections, q.parcel.GetCommands())
				bytes += len(q.parcel.GetCommands())
			}
		}
		index, err := r.raft.Propose(raft.EntryCommands, commands.Encode())
		if err != nil {
			if errors.Is(err, raft.ErrBusy) {
				r.debug("too much uncommitted")
			}
			return
		}
		if r.mustFire() {
			r.steering.firing = firing{entry: index}
		}
		p.logged = append(p.logged, proposal{raft.EntryID{Index: index, Term: r.seen.Term}, slices.Clone(p.queued[:taken])})
		p.queued, p.waited = slices.Delete(p.queued, 0, taken), 0
	}
}

// expireQueued gives back a queue that does not move, so that it stops holding the node's budgets.
func (r *Replica) expireQueued() {
	p := &r.proposals
	if p.waited++; len(p.queued) == 0 {
		p.waited = 0
	} else if p.waited > waitTimeouts*r.env.ElectionTicks {
		r.refuseQueued(r.whyStuck())
	}
}

func (r *Replica) whyStuck() *refusal.Error {
	if r.env.Uncompared {
		return refusal.New(refusal.Unavailable, "node %s has heard no other node since it started, so it cannot tell whether its clock is right: start another",
			r.env.Name)
	}
	return refusal.New(refusal.Unavailable, "shard %d is not committing on node %s", r.group, r.env.Name)
}

func (r *Replica) refuseQueued(why *refusal.Error) {
	for _, q := range r.proposals.queued {
		r.refuse(q, why)
	}
	r.proposals.queued = nil
}

// firstAwaited returns the lowest index that a request waits for, or zero.
func (p *proposals) firstAwaited() base.Index {
	if len(p.logged) == 0 {
		return 0
	}
	return p.logged[0].entry.Index
}

// answerProposals answers the requests in the entries up to applied. An entry with the same index
// and another term is not theirs.
func (r *Replica) answerProposals(answers []apply.Answers, applied base.Index) {
	done := 0
	for ; done < len(r.proposals.logged) && r.proposals.logged[done].entry.Index <= applied; done++ {
		p := r.proposals.logged[done]
		for len(answers) > 0 && answers[0].Entry.Index < p.entry.Index {
			answers = answers[1:]
		}
		if len(answers) == 0 || answers[0].Entry != p.entry {
			r.giveUp(p)
			continue
		}
		sections := answers[0].Sections
		for _, q := range p.requests {
			if !q.writes() {
				r.awaitApply(q, p.entry.Index)
				continue
			}
			r.figures.writes += sections[0].Calls
			r.answer(q, sections[0])
			sections = sections[1:]
		}
	}
	r.proposals.logged = slices.Delete(r.proposals.logged, 0, done)
}

// abandonProposals ends the wait for every entry after index, and for all that is queued.
func (r *Replica) abandonProposals(index base.Index) {
	r.refuseQueued(r.notLeader())
	r.proposals.logged = slices.DeleteFunc(r.proposals.logged, func(p proposal) bool {
		if p.entry.Index > index {
			r.giveUp(p)
		}
		return p.entry.Index > index
	})
}

// giveUp never says that a command was not applied: an entry that is overwritten here can survive
// on a follower that later wins.
func (r *Replica) giveUp(p proposal) {
	r.debug("outcome unknown", "index", p.entry.Index)
	why := refusal.New(refusal.Uncertain, "node %s stopped leading shard %d with the command in its log", r.env.Name, r.group)
	why.Leader = uint64(r.seen.Leader.Node)
	for _, q := range p.requests {
		if q.writes() {
			r.refuse(q, why)
		} else {
			r.refuse(q, r.notLeader())
		}
	}
}
