package raft

import "github.com/shardd/shardd/internal/base"

// following is what a follower has from the leader of its current term.
type following struct {
	// matched is how far the log is known to agree with the leader's. A leader never contradicts
	// itself, so those entries stay for the rest of the term.
	matched base.Index
	// commit is the leader's commit index, and truncateTo is how far the leader says that logs may be
	// truncated.
	commit, truncateTo base.Index
	// missing is an entry of the leader's that this log lacks. It is set until the leader has been told.
	missing EntryID
	// crowdedOut is set if missing was turned away because the node was full.
	crowdedOut bool
	ackDue     bool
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
	// The log is cut only where an entry conflicts. A delayed append may be a prefix of what has come since,
	// and must not remove the rest.
	fresh := r.log.unknown(m.Entries)
	end := m.Log.Index + base.Index(len(m.Entries))
	switch {
	case len(fresh) == 0:
	case fresh[0].Index <= r.follow.matched:
		return // This would overwrite entries that the same leader sent, which no correct leader does.
	case r.backlogged() || r.opts.Full && !r.small(fresh):
		r.follow.crowdedOut = r.opts.Full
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

// Backlog returns the size of the entries that are not synced, or are committed and not applied. Entries that are
// synced but not committed are not counted, since they may need a later entry in order to commit.
func (r *Raft) Backlog() int {
	l := &r.log
	return l.bytes(l.applied, l.commit) + l.bytes(max(l.commit, l.synced), l.last())
}

// backlogged reports whether the follower holds too much that it has not synced or applied.
func (r *Raft) backlogged() bool {
	backlog := r.Backlog()
	return backlog > r.opts.MaxBacklogBytes || backlog > 0 && r.opts.Congested
}

// small reports whether entries are few enough bytes for a node that is full. Elections and the controller then go on.
func (r *Raft) small(entries []Entry) bool {
	const partOfAppend = 256
	left := r.opts.MaxAppendBytes / partOfAppend
	for i := range entries {
		left -= len(entries[i].Data)
	}
	return left >= 0
}

// refuse tells the leader of a missing entry. A backlogged follower puts that off, since the leader
// would only send again what it cannot take.
func (r *Raft) refuse() {
	missing := r.follow.missing
	if missing == (EntryID{}) || r.backlogged() || r.follow.crowdedOut && r.opts.Full {
		return
	}
	r.follow.missing, r.follow.crowdedOut = EntryID{}, false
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
	r.asleep = r.maySleep(m)
	if r.asleep {
		reply.Sleep, reply.Commit = true, r.log.commit
	}
	r.send(reply)
}
