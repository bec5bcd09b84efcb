package raft

import "github.com/shardd/shardd/internal/base"

// following is what a follower has from the leader of its current term.
type following struct {
	// matched is how far the log is known to agree with the leader's. A leader never contradicts
	// itself, so those entries stay for the rest of the term.
	matched base.Index
	// commit and floor are the leader's.
	commit, truncateTo base.Index
	// missing is an entry of the leader's that the log lacks, if the leader is yet to be told.
	missing EntryID
	ackDue  bool
}

func (r *Raft) onAppend(m *Message) {
	if r.install != notInstalling {
		return
	}
	r.follow.truncateTo = m.TruncateTo
	if !r.log.hasState() || !r.log.matches(m.Log) {
		r.follow.missing = m.Log
		r.refuse()
		return
	}
	// Only a conflict cuts the log: a delayed append may be a prefix of what has come since.
	fresh := r.log.unknown(m.Entries)
	end := m.Log.Index + base.Index(len(m.Entries))
	switch {
	case len(fresh) == 0:
	case fresh[0].Index <= r.follow.matched:
		return // no true leader sends this
	case r.backlogged():
		end = fresh[0].Index - 1
		r.follow.missing = fresh[len(fresh)-1].EntryID
	default:
		if keep := fresh[0].Index - 1; keep < r.log.last() {
			r.log.cut(keep)
			r.disk.cut(keep)
		}
		r.log.append(fresh...)
	}
	r.agreeThrough(end)
	r.learnCommit(m.Commit)
}

// agreeThrough notes that the log agrees with the leader's up to index. If that much is not
// durable yet, Synced prompts the acknowledgement.
func (r *Raft) agreeThrough(index base.Index) {
	r.follow.matched = max(r.follow.matched, index)
	if index <= r.log.synced {
		r.follow.ackDue = true
	}
}

// backlogged counts only what drains without more entries. Those that are synced and wait for a
// commit may need a later entry to get it.
func (r *Raft) backlogged() bool {
	l := &r.log
	backlog := l.bytes(l.applied, l.commit) + l.bytes(max(l.commit, l.synced), l.last())
	return backlog > r.opts.MaxBacklogBytes || backlog > 0 && r.opts.Congested
}

// refuse tells the leader of a missing entry. A backlogged follower puts that off, since the leader
// would only send again what it cannot take.
func (r *Raft) refuse() {
	missing := r.follow.missing
	if missing == (EntryID{}) || r.backlogged() {
		return
	}
	r.follow.missing = EntryID{}
	r.send(Message{Kind: MsgAppendReply, To: r.leader, Refused: true, Log: missing, Hint: r.log.bestMatch(missing)})
}

func (r *Raft) onHeartbeat(m *Message) {
	r.makePromise()
	intact := r.log.matches(m.Log)
	if intact {
		r.follow.matched = max(r.follow.matched, m.Log.Index)
	}
	r.follow.truncateTo = m.TruncateTo
	r.learnCommit(m.Commit)
	reply := Message{Kind: MsgHeartbeatReply, To: m.From, Read: m.Read, Refused: !intact, Passive: r.passive}
	if r.asleep = r.maySleep(m); r.asleep {
		reply.Sleep, reply.Commit = true, r.log.commit
	}
	r.send(reply)
}
