package raft

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// maxPendingReads bounds the requests for a read index that a leader holds. Past it, a replica's new request
// replaces its previous one. That loses nothing, since one answer confirms all of a replica's earlier reads
// too.
const maxPendingReads = 256

// ReadState confirms the reads up to ID: they are linearizable once Index has been applied.
type ReadState struct {
	ID    ReadID
	Index base.Index
}

// localReads are the reads that the caller has asked for since this replica started.
type localReads struct {
	// While waiting is set, the reads from oldest to newest are not confirmed yet.
	oldest, newest ReadID
	waiting        bool
	// due is set if a request must be sent to the leader, and answered if the next Ready must hand out answer.
	due, answered bool
	answer        ReadState
}

// retry asks again. An answer to a later request serves the same reads just as well.
func (o *localReads) retry() { o.due = o.waiting }

// confirm ignores an ID that is not awaited. It may have been asked before a restart, and then its
// index is older than the reads that wait now.
func (o *localReads) confirm(id ReadID, index base.Index) {
	if !o.waiting || id < o.oldest || id > o.newest {
		return
	}
	if o.answered {
		index = max(index, o.answer.Index)
	}
	o.answer, o.answered = ReadState{ID: id, Index: index}, true
	o.oldest, o.waiting = id+1, id < o.newest
}

// pendingRead is a request that a leader holds until a quorum has answered round.
type pendingRead struct {
	from  base.Member
	id    ReadID
	index base.Index
	round ReadID
}

// ReadIndex asks which index a read must wait for (thesis 6.4). The answer comes in Ready.Reads,
// once some leader can give it. IDs must rise, and start at a random value after each restart.
func (r *Raft) ReadIndex(id ReadID) error {
	if r.leader == (base.Member{}) {
		return ErrNoLeader
	}
	r.Wake()
	if !r.reads.waiting {
		r.reads.oldest = id
	}
	r.reads.newest, r.reads.waiting, r.reads.due = id, true, true
	return nil
}

// requestReads makes one request for all the reads that wait.
func (r *Raft) requestReads() {
	if !r.reads.due || r.leader == (base.Member{}) {
		return
	}
	r.reads.due = false
	if r.role == Leader {
		r.queueRead(r.self, r.reads.newest)
	} else {
		r.send(Message{Kind: MsgReadIndex, To: r.leader, Read: r.reads.newest})
	}
}

// queueRead holds a read until a quorum has answered a round of heartbeats that has not begun yet. Answers to
// heartbeats that were already sent say nothing about who leads now. The read's index is at least that of the
// no-op, so it covers all that earlier leaders committed.
func (r *Raft) queueRead(from base.Member, id ReadID) {
	l := r.lead
	for i := len(l.reads) - 1; i >= 0 && len(l.reads) >= maxPendingReads; i-- {
		if l.reads[i].from == from {
			l.reads = slices.Delete(l.reads, i, i+1)
		}
	}
	l.reads = append(l.reads, pendingRead{from: from, id: id, index: max(r.log.commit, l.noop), round: l.round + 1})
}

// heartbeat sends the tick's heartbeats, and begins a round among the voters if a read needs one.
// With leases on, each tick begins one too.
func (r *Raft) heartbeat() {
	l := r.lead
	newRound := len(l.reads) > 0 && l.reads[len(l.reads)-1].round > l.round
	if newRound || l.heartbeatDue && r.opts.Leases {
		l.round = r.nextRound()
		r.releaseReads() // A sole voter is its own quorum.
	}
	for i := range l.peers {
		p := &l.peers[i]
		due := l.heartbeatDue && !r.appendsSuffice(p)
		if due || newRound && r.log.config().Votes(p.member) {
			r.sendHeartbeat(p)
		}
	}
	l.heartbeatDue = false
}

// appendsSuffice ends a tick, and reports whether a follower can do without that tick's heartbeat.
func (r *Raft) appendsSuffice(p *peer) bool {
	l := r.lead
	if p.mode != replicating || l.fallingAsleep {
		p.flow = flow{}
	}
	return p.flow.tick(r.opts.ElectionTicks) && p.round == l.round
}

// answeredRound returns the last round that a quorum has answered.
func (r *Raft) answeredRound() ReadID {
	return agreed(r.log.config(), func(m base.Member) ReadID {
		if m == r.self {
			return r.lead.round
		}
		return r.lead.peer(m).round
	})
}

// releaseReads answers the requests whose round a quorum has answered.
func (r *Raft) releaseReads() {
	l := r.lead
	if len(l.reads) == 0 {
		return
	}
	round, n := r.answeredRound(), 0
	for ; n < len(l.reads) && l.reads[n].round <= round && l.reads[n].index <= r.log.commit; n++ {
		if read := l.reads[n]; read.from == r.self {
			r.reads.confirm(read.id, read.index)
		} else {
			r.send(Message{Kind: MsgReadIndexReply, To: read.from, Read: read.id, Log: EntryID{Index: read.index}})
		}
	}
	l.reads = slices.Delete(l.reads, 0, n)
}

// onReadIndexReply also learns that the index is committed, so the read waits for no heartbeat.
func (r *Raft) onReadIndexReply(m *Message) {
	r.learnCommit(m.Log.Index)
	r.reads.confirm(m.Read, m.Log.Index)
}
