package group

import (
	"slices"

	"github.com/shardd/shardd/group/watch"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	sharddpb "github.com/shardd/shardd/proto"
)

// read is a query, a scan, a watch or an ask for changes that has yet to be answered.
type read struct {
	request
	// id names the round of heartbeats that will confirm the read.
	id raft.ReadID
	// index is the entry that must be applied before it is answered.
	index base.Index
	// deadline is the tick at which the read is sent elsewhere.
	deadline int
	// asOf is the shard's time when a job first took the read. It must see all timers due by then fired.
	asOf base.Time
	// began is job.Read.Began.
	began base.Revision
	// cancelled is set for a watch whose cancel came before it could be held.
	cancelled bool
	// term is the one in which an ask for changes came.
	term base.Term
}

// confirmed reports whether a read that is being answered has waited for the leader to confirm its index.
func (w read) confirmed() bool { return w.id != 0 }

// readQueue holds reads on their way to an answer. A linearizable read first waits for the leader to
// confirm its commit index. Every read then waits for its index to be applied, and for a job to answer it.
type readQueue struct {
	// unconfirmed is in order of id. The reads that the core has not been asked about have last+1.
	unconfirmed []read
	last        raft.ReadID
	confirmed   []read
	// answering are the reads that a job has now.
	answering []read
	// putOff counts the reads that the latest job gave back. They go first, in their old order.
	putOff int
}

func (rq *readQueue) awaitConfirmation(w read) {
	w.id = rq.last + 1
	rq.unconfirmed = append(rq.unconfirmed, w)
}

func (rq *readQueue) awaitApply(w read, index base.Index) {
	w.index = index
	rq.confirmed = append(rq.confirmed, w)
}

// nextRound returns one ID for all the reads that have come since the last, or false if none has.
func (rq *readQueue) nextRound() (raft.ReadID, bool) {
	if len(rq.unconfirmed) == 0 || rq.unconfirmed[len(rq.unconfirmed)-1].id <= rq.last {
		return 0, false
	}
	rq.last++
	return rq.last, true
}

// confirm lets the unconfirmed reads that match be answered once index is applied, and reports whether any did.
func (rq *readQueue) confirm(index base.Index, match func(read) bool) bool {
	before := len(rq.confirmed)
	moveIf(&rq.unconfirmed, match, func(w read) { rq.awaitApply(w, index) })
	return len(rq.confirmed) > before
}

// takeReady gives a job the reads that may be answered once the entries up to applied are, at the
// shard's time now. It drops any that turnAway has dealt with.
func (rq *readQueue) takeReady(applied base.Index, now base.Time, turnAway func(request) bool) (reads []job.Read) {
	rq.putOff = 0
	moveIf(&rq.confirmed, func(w read) bool { return w.index <= applied }, func(w read) {
		if turnAway(w.request) {
			return
		}
		if w.asOf == 0 && !w.readsIn(sharddpb.Read_READ_STALE) {
			w.asOf = now
		}
		rq.answering = append(rq.answering, w)
		reads = append(reads, job.Read{Parcel: w.parcel.Parcel, AsOf: min(w.asOf, now), Began: w.began})
	})
	return reads
}

// takeAnswering removes the reads that a job was given. They match its own, unless they have all been
// refused meanwhile.
func (rq *readQueue) takeAnswering() []read {
	answering := rq.answering
	rq.answering = nil
	return answering
}

// putBack queues a read that a job had no room for, ahead of those that came later.
func (rq *readQueue) putBack(w read) {
	rq.confirmed = slices.Insert(rq.confirmed, rq.putOff, w)
	rq.putOff++
}

// cancelWatch marks a watch that is not held yet.
func (rq *readQueue) cancelWatch(id watch.ID) {
	for _, reads := range [...][]read{rq.unconfirmed, rq.confirmed, rq.answering} {
		for i, w := range reads {
			if w.watches() && watchID(w.parcel.GetWatch()) == id {
				reads[i].cancelled = true
			}
		}
	}
}

// takeUnconfirmed removes the reads that rest on the present leader.
func (rq *readQueue) takeUnconfirmed() []request { return takeRequests(everyRead, &rq.unconfirmed) }

// takeAll removes every read.
func (rq *readQueue) takeAll() []request {
	return takeRequests(everyRead, &rq.unconfirmed, &rq.confirmed, &rq.answering)
}

// takeExpired removes the waiting reads whose deadlines have come.
func (rq *readQueue) takeExpired(tick int) []request {
	return takeRequests(func(w read) bool { return w.deadline <= tick }, &rq.unconfirmed, &rq.confirmed)
}

func everyRead(read) bool { return true }

func takeRequests(match func(read) bool, lists ...*[]read) (taken []request) {
	for _, reads := range lists {
		moveIf(reads, match, func(w read) { taken = append(taken, w.request) })
	}
	return taken
}

// moveIf removes the reads that match, and passes each to take.
func moveIf(reads *[]read, match func(read) bool, take func(read)) {
	*reads = slices.DeleteFunc(*reads, func(w read) bool {
		matches := match(w)
		if matches {
			take(w)
		}
		return matches
	})
}
