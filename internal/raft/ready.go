package raft

import (
	"math"
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// The order of writes, syncs and sends is decided here and nowhere else:
//
//  1. A new term or vote, or a reset of the log, is a barrier. No message leaves until every
//     barrier so far is durable, and only then does a candidate count its own vote.
//  2. A follower acknowledges min(matched, synced), worked out as the message is made. No
//     acknowledgement waits in a queue, so none can outlive its term or its entries.
//  3. A leader sends entries while it writes them, and counts its own copy once that is synced. If
//     it crashes first it can never lead that term again, so it cannot contradict what it sent.
//  4. A sync vouches only for the entries of its write that have not been overwritten since.

// maxHeldMessages bounds what waits behind a barrier on a hung disk. The rest is lost, as any
// message may be.
const maxHeldMessages = 64

// WriteSeq numbers a replica's writes, from 1 each time that it starts.
type WriteSeq uint64

// Ready is what a replica wants done.
type Ready struct {
	// Messages may be sent at once.
	Messages []Message
	// Write is to be made after all earlier ones, and reported to Synced, unless WriteSeq is zero.
	Write    Write
	WriteSeq WriteSeq
	Reads    []ReadState
	// Each of Fetches is to be answered with Fetched, and each of Snapshots with SnapshotSent.
	Fetches   []Fetch
	Snapshots []base.Member
}

// diskState follows the writes from when they are needed until they are durable.
type diskState struct {
	// next is what the next write holds, besides the entries not yet written.
	next struct {
		hard, truncate bool
		reset          EntryID
	}
	issued, synced WriteSeq
	// barrier is the write that holds the latest change of term or vote, or the latest reset of the log.
	barrier WriteSeq
	// inflight has, for each write in (synced, issued], the last entry that it vouches for.
	inflight []base.Index
}

// pastBarrier reports whether the term, the vote and the start of the log are durable as they now stand.
func (d *diskState) pastBarrier() bool { return d.synced >= d.barrier }

// cut stops the writes in flight from vouching for entries after keep.
func (d *diskState) cut(keep base.Index) {
	for i, last := range d.inflight {
		d.inflight[i] = min(last, keep)
	}
}

func (d *diskState) reset(last EntryID) {
	d.cut(0)
	d.next.reset, d.next.truncate = last, false
	d.barrier = d.issued + 1
}

func (r *Raft) setHard(hard HardState) {
	if hard != r.hard {
		r.hard = hard
		r.disk.next.hard = true
		r.disk.barrier = r.disk.issued + 1
	}
}

// send queues m, in the current term unless it names another.
func (r *Raft) send(m Message) {
	if !r.disk.pastBarrier() && len(r.outbox) >= maxHeldMessages {
		return
	}
	m.From = r.self
	m.Term = max(m.Term, r.hard.Term)
	r.outbox = append(r.outbox, m)
}

func (r *Raft) clearOutbox() {
	clear(r.outbox)
	r.outbox = r.outbox[:0]
}

// Ready resets out, reusing its slices, and moves into it all that the replica wants done. Appends
// and heartbeats are made here, so that many proposals and reads share one message.
func (r *Raft) Ready(out *Ready) {
	*out = Ready{Messages: out.Messages[:0], Reads: out.Reads[:0], Fetches: out.Fetches[:0], Snapshots: out.Snapshots[:0]}
	r.datePromise()
	r.requestReads()
	if l := r.lead; l != nil {
		r.replicate()
		r.heartbeat()
		r.handOver()
		out.Fetches, l.fetches = append(out.Fetches, l.fetches...), l.fetches[:0]
		out.Snapshots, l.snapshots = append(out.Snapshots, l.snapshots...), l.snapshots[:0]
	} else if r.leader != (base.Member{}) && r.install == notInstalling {
		r.acknowledge()
		r.refuse()
	}
	if r.reads.answered {
		out.Reads, r.reads.answered = append(out.Reads, r.reads.answer), false
	}
	if r.dirty() {
		out.Write, out.WriteSeq = r.issueWrite()
	}
	if r.disk.pastBarrier() {
		out.Messages = append(out.Messages, r.outbox...)
		r.clearOutbox()
	}
}

func (r *Raft) acknowledge() {
	if r.follow.ackDue && r.disk.pastBarrier() {
		r.follow.ackDue = false
		r.send(Message{Kind: MsgAppendReply, To: r.leader, Log: EntryID{Index: min(r.follow.matched, r.log.synced)}, Passive: r.passive})
	}
}

func (r *Raft) dirty() bool {
	next := &r.disk.next
	return next.hard || next.truncate || next.reset != (EntryID{}) || r.log.written < r.log.last()
}

func (r *Raft) issueWrite() (Write, WriteSeq) {
	d, l := &r.disk, &r.log
	w := Write{Reset: d.next.reset}
	if d.next.hard {
		w.Hard = r.hard
	}
	if l.written < l.last() {
		w.Entries = l.slice(l.written+1, l.last(), math.MaxInt)
	}
	if d.next.truncate {
		w.Truncate = l.base
	}
	d.next.hard, d.next.truncate, d.next.reset = false, false, EntryID{}
	l.written = l.last()
	d.issued++
	d.inflight = append(d.inflight, l.written)
	return w, d.issued
}

// Synced says that all writes up to seq are durable.
func (r *Raft) Synced(seq WriteSeq) {
	d := &r.disk
	if seq > d.issued {
		r.broken("write %d was synced, and only %d were asked for", seq, d.issued)
	}
	if seq <= d.synced {
		return
	}
	n := int(seq - d.synced)
	if last := d.inflight[n-1]; last > r.log.synced {
		r.follow.ackDue = r.follow.ackDue || r.follow.matched > r.log.synced
		r.log.synced = last
	}
	d.synced, d.inflight = seq, slices.Delete(d.inflight, 0, n)
	if !d.pastBarrier() {
		return
	}
	if r.install == resetting {
		r.install = notInstalling
	}
	switch r.role {
	case Follower, PreCandidate:
		r.learnCommit(r.follow.commit)
	case Candidate:
		r.count(r.self, true)
	case Leader:
		r.lead.stalled = 0
		r.advanceCommit()
	}
}

// Durable reports whether no write is waiting or in flight.
func (r *Raft) Durable() bool { return !r.dirty() && r.disk.synced == r.disk.issued }
