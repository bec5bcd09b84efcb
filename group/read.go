package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// reads is the queries and scans that wait. A linearizable one first waits for the leader to
// confirm its commit index. Every one then waits for apply, and for a job to answer it.
type reads struct {
	// unconfirmed is in order of id. Those that the core has not been asked about have last+1.
	unconfirmed []read
	last        raft.ReadID
	confirmed   []read
	// putOff counts the reads that the latest job gave back. They go first, in their old order.
	putOff int
}

type read struct {
	request
	id       raft.ReadID
	index    base.Index
	deadline int
	// asOf is the shard's time when a job first took the read. It must see all timers due by then fired.
	asOf base.Time
}

func (r *Replica) newRead(q request) read {
	return read{request: q, deadline: r.env.Ticks + waitTimeouts*r.env.ElectionTicks}
}

func (r *Replica) awaitConfirmation(q request) {
	w := r.newRead(q)
	w.id = r.reads.last + 1
	r.reads.unconfirmed = append(r.reads.unconfirmed, w)
}

func (r *Replica) awaitApply(q request, index base.Index) {
	w := r.newRead(q)
	w.index = index
	r.reads.confirmed = append(r.reads.confirmed, w)
}

// askForReads asks the core once for all the reads that have come since it was last asked.
func (r *Replica) askForReads() {
	waiting := r.reads.unconfirmed
	if len(waiting) == 0 || waiting[len(waiting)-1].id <= r.reads.last {
		return
	}
	r.reads.last++
	if err := r.raft.ReadIndex(r.reads.last); err != nil {
		r.refuseUnconfirmedReads()
	}
}

func (r *Replica) confirmReads(state raft.ReadState) {
	r.reads.unconfirmed = slices.DeleteFunc(r.reads.unconfirmed, func(w read) bool {
		if w.id <= state.ID {
			w.index = state.Index
			r.reads.confirmed = append(r.reads.confirmed, w)
		}
		return w.id <= state.ID
	})
}

// takeReads returns the reads that may be answered once the entries up to applied are.
func (r *Replica) takeReads(applied base.Index, now base.Time) (taken []read, reads []job.Read) {
	r.reads.putOff = 0
	r.reads.confirmed = slices.DeleteFunc(r.reads.confirmed, func(w read) bool {
		if w.index <= applied && !r.turnAway(w.request) {
			if w.asOf == 0 && w.parcel.GetRead() != sharddpb.Read_READ_STALE {
				w.asOf = now
			}
			taken, reads = append(taken, w), append(reads, job.Read{Parcel: w.parcel.Parcel, AsOf: min(w.asOf, now)})
		}
		return w.index <= applied
	})
	return taken, reads
}

func (r *Replica) answerRead(w read, done job.Read) {
	switch q := w.request; {
	case done.Overdue:
		// Hiding the key here would not do: a replica with a slower clock could show it again afterwards.
		r.debug("read waited for a timer")
		w.index = r.meta.Applied.Index + 1
		r.reads.confirmed = append(r.reads.confirmed, w)
		r.fireDueTimers()
	case done.PutOff:
		r.reads.confirmed = slices.Insert(r.reads.confirmed, r.reads.putOff, r.newRead(q))
		r.reads.putOff++
	case q.parcel.GetWatch() != nil:
		r.watched(q, done.Watched)
	case q.parcel.GetScan() == nil:
		r.figures.reads += done.Answer.Calls
		r.answer(q, done.Answer)
	case done.Page == nil:
		r.refuse(q, refusal.New(refusal.WrongShard, "shard %d does not own the start of the scan", r.group))
	default:
		r.figures.reads += len(done.Page.GetKeys())
		r.send(q, &sharddpb.Receipt{Page: done.Page, Routes: r.directions(q)})
	}
}

// directions tells the sender of a read that needed the leader where that is, if this replica is not.
func (r *Replica) directions(q request) []*sharddpb.Route {
	if r.seen.Leader == r.self || q.writes() || q.parcel.GetRead() == sharddpb.Read_READ_STALE {
		return nil
	}
	return r.env.Host.Routes(r.group)
}

func (r *Replica) refuseUnconfirmedReads() {
	for _, w := range r.reads.unconfirmed {
		r.refuse(w.request, r.notLeader())
	}
	r.reads.unconfirmed = nil
}

func (r *Replica) refuseReads(why *refusal.Error) {
	for _, w := range slices.Concat(r.reads.unconfirmed, r.reads.confirmed) {
		r.refuse(w.request, why)
	}
	r.reads.unconfirmed, r.reads.confirmed = nil, nil
	if r.running != nil {
		for _, w := range r.running.reads {
			r.refuse(w.request, why)
		}
		r.running.reads = nil
	}
}

func (r *Replica) expireReads() {
	expire := func(w read) bool {
		if w.deadline <= r.env.Ticks {
			r.debug("read timed out")
			r.refuse(w.request, refusal.New(refusal.Unavailable, "node %s could not catch up with shard %d in time", r.env.Name, r.group))
		}
		return w.deadline <= r.env.Ticks
	}
	r.reads.unconfirmed = slices.DeleteFunc(r.reads.unconfirmed, expire)
	r.reads.confirmed = slices.DeleteFunc(r.reads.confirmed, expire)
}
