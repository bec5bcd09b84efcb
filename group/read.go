package group

import (
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// confirmReads asks the core to confirm the reads that have come since it was last asked.
//
// Lease reads skip that round trip if this replica holds a lease. That is decided here and not in Submit,
// because only the clock of a Flush was read after they arrived. A lease vouches only for the index. The
// reads still wait for it to be applied, and so they meet any split or freeze that has taken their keys.
func (r *Replica) confirmReads() {
	if len(r.reads.unconfirmed) == 0 {
		return
	}
	if index, held := r.raft.Lease(); held {
		served := r.reads.confirm(index, func(w read) bool { return w.readsIn(sharddpb.Read_READ_LEASE) })
		if served && !r.leader.usedLease {
			r.leader.usedLease = true
			r.debug(event.FirstLeaseRead)
		}
	}
	if id, due := r.reads.nextRound(); due && r.raft.ReadIndex(id) != nil {
		r.replies.refuseAll(r.reads.takeUnconfirmed(), r.notLeader())
	}
}

// answerRead acts on what a job made of a read.
func (r *Replica) answerRead(w read, done job.Read) {
	switch q := w.request; {
	case done.Overdue:
		// Hiding the key here would not do: a replica with a slower clock could show it again afterwards.
		r.debug(event.ReadWaitedForTimer)
		r.reads.awaitApply(w, r.meta.Applied.Index+1)
		r.fireDueTimers()
	case done.Locked:
		w.began = done.Began
		r.awaitLock(w)
	case done.PutOff:
		again := r.env.newRead(q)
		again.id, again.cancelled, again.term = w.id, w.cancelled, w.term
		r.reads.putBack(again)
	case q.changes() != nil:
		r.answerChanges(w, done.Changes)
	case q.watches():
		r.holdWatch(w, done.Watched)
	case q.parcel.GetScan() == nil:
		r.stats.load.Count(done.Answer.Calls, 0)
		r.answer(q, done.Answer)
	case done.Page == nil:
		r.replies.refuse(q, refusal.New(refusal.WrongShard, "shard %d does not own the start of the scan", r.group))
	default:
		r.stats.load.Count(len(done.Page.GetKeys()), 0)
		r.replies.send(q, &sharddpb.Receipt{Page: done.Page, Routes: r.routesToLeader(q)})
	}
}

func (r *Replica) expireReads() {
	for _, q := range r.reads.takeExpired(r.env.Ticks) {
		r.debug(event.ReadTimedOut)
		r.replies.refuse(q, refusal.New(refusal.Unavailable, "node %s could not catch up with shard %d in time", r.env.Name, r.group))
	}
}

// awaitLock has a scan or a survey that has met a lock look again after the next entry.
func (r *Replica) awaitLock(w read) {
	if !r.replies.setAside(&w.request, r.env.PendingBytes) {
		r.replies.refuse(w.request, refusal.New(refusal.Busy, "shard %d has more reads waiting for locks than its budget allows", r.group))
		return
	}
	r.debug(event.ScanAwaitedLock)
	r.reads.awaitApply(w, r.meta.Applied.Index+1)
}
