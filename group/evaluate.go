package group

import (
	"errors"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
)

// In a keyed shard, only the leader runs commands. A job evaluates them, and the leader proposes the delta that holds
// their effects. A handler may thus run more than once, but its effects commit at most once. These rules make that safe:
//
//  1. A leader evaluates only when all of its log is applied, or is deltas that it has itself just made.
//  2. A delta is proposed only at the term and index for which it was made. Otherwise its calls stay queued.
//  3. No answer leaves until its own entry is applied, even if it is an error or a repeat, or wrote nothing.
//  4. Only evaluation sees a pending delta.
//  5. Applying a delta runs no user code, and refuses nothing.
//
// The first three are kept here and in propose.go, and the others in package apply.
//
// A leader may evaluate on top of a few deltas that are not yet applied, so that a slow link does not idle it. If a
// structural entry takes a delta's position, its calls are evaluated again, so load cannot starve a split.

// chainEntries is how many full entries' worth of memory a chain may hold.
const chainEntries = 8

// deltaChain is the deltas that a leader has proposed since it last had applied its whole log. Each was evaluated on
// top of those before it. The zero value is no chain.
type deltaChain struct {
	// last is the latest delta's entry.
	last base.Index
	// bytes is the memory of them all, which is freed only when the chain ends.
	bytes int
}

// admits reports whether a delta may follow the log's last entry, once the entries up to applied are.
func (c deltaChain) admits(last, applied base.Index, t *Tuning) bool {
	if applied == last {
		return true
	}
	return c.last == last && last-applied < base.Index(t.DeltasInFlight) && c.bytes < chainEntries*t.EntryBytes
}

// nextEvaluation returns what a job is to evaluate once it has applied the entries up to applied, or nil.
func (r *Replica) nextEvaluation(applied base.Index) *job.Evaluation {
	if !r.meta.RunsOnce() || !r.mayPropose() || r.env.Deltas.Spent() {
		return nil
	}
	status := r.raft.Status()
	if status.Role != raft.Leader || !r.leader.chain.admits(status.Last, applied, &r.env.Tuning) {
		return nil
	}
	work := r.proposals.lend(r.env.EntryBytes)
	work.Entry, work.Head = raft.EntryID{Index: status.Last + 1, Term: status.Term}, r.stamp()
	work.Shortage = r.shortage()
	if r.env.Tracer != nil {
		work.Traces = sectionTraces(r.proposals.queued[:r.proposals.lentCount])
	}
	work.Scratch, work.WriteBytes = &r.env.scratch, r.env.WriteBytes
	work.Directory, work.Room = r.env.Host.Directory(), apply.Room{Locks: r.env.totals.locks, Outboxes: r.env.totals.outboxes, Limit: r.env.AgendaBytes}
	r.leader.timers.evaluating = r.timersNeedEntry()
	return &job.Evaluation{Work: work, Budget: &r.env.Deltas}
}

// AwaitsMemory reports whether the replica has commands to evaluate, and the node has no room for their delta.
func (r *Replica) AwaitsMemory() bool {
	return r.env.Deltas.Spent() && r.meta.RunsOnce() && r.HasQueued()
}

// proposeDelta takes back an evaluation. The caller must hold the apply lock.
func (r *Replica) proposeDelta(e *job.Evaluation) {
	stillQueued := r.proposals.takeBack()
	if e.Delta == nil {
		r.debug(event.EvaluationPutOff)
		return
	}
	status, entry := r.raft.Status(), e.Work.Entry
	err := errOvertaken
	if stillQueued && status.Term == entry.Term && status.Last+1 == entry.Index {
		_, err = r.raft.Propose(raft.EntryCommands, e.Delta)
	}
	if err != nil {
		r.debug(event.DeltaDropped, "index", entry.Index, "why", err)
		r.endChain()
		return
	}
	if r.leader.chain.last != 0 {
		r.debug(event.DeltaFollowedAnother)
	}
	if e.Begun.Calls > 0 {
		r.debug(event.DeltaEndedInParcel)
	}
	r.leader.chain = deltaChain{last: entry.Index, bytes: r.leader.chain.bytes + e.Bytes}
	if r.leader.timers.evaluating {
		r.leader.timers = timerEntry{proposed: entry.Index}
	}
	r.proposals.evaluated(entry, &e.Evaluated)
	r.reportMisfire(e.Misfired)
	r.reportPutOff(e.PutOff)
}

var errOvertaken = errors.New("the log or the queue changed while it was evaluated")

// endChain drops what has been evaluated, so that the next delta waits until the whole log is applied. The caller must
// hold the apply lock.
func (r *Replica) endChain() {
	r.leader.chain = deltaChain{}
	r.life.shard.DropPending()
}

// reportMisfire logs a timer whose handler failed, if m is not nil.
func (r *Replica) reportMisfire(m *apply.Misfire) {
	if m != nil && r.seen.Role == raft.Leader {
		r.env.Logger.Warn("a timer's handler failed, and the timer is spent",
			"shard", r.group, "key", base.Private(m.Key), "timer", m.Timer, "why", base.Private(m.Why))
	}
}
