package raft

import "github.com/shardd/shardd/internal/base"

// Fetch asks the caller to read, for a follower, committed entries that have left memory.
type Fetch struct {
	To            base.Member
	From, Through base.Index
	MaxBytes      int
}

func (r *Raft) fetch(p *peer) {
	if p.fetching {
		return
	}
	p.fetching = true
	r.lead.fetches = append(r.lead.fetches, Fetch{
		To: p.member, From: p.next, Through: r.log.firstHeld() - 1, MaxBytes: r.opts.MaxAppendBytes,
	})
}

// Fetched answers f with the entries from f.From on, or with none if they have been truncated.
// They are committed, so an answer from an earlier term is as good as any.
func (r *Raft) Fetched(f Fetch, entries []Entry) {
	p := r.lead.peer(f.To)
	if p == nil {
		return
	}
	p.fetching = false
	switch {
	case p.mode != replicating || p.next != f.From:
	case len(entries) == 0 || p.next <= r.log.base.Index:
		p.probeAfter(1)
	default:
		r.sendAppend(p, entries)
	}
}

// Evict drops applied entries from memory: those that every active follower has been sent, and
// the oldest in any case until no more than keepBytes of them are left.
func (r *Raft) Evict(keepBytes int) {
	through := r.log.applied
	if r.role == Leader {
		for i := range r.lead.peers {
			if p := &r.lead.peers[i]; p.active(r.opts.ElectionTicks) && p.mode != snapshotting {
				through = min(through, p.next-1)
			}
		}
	}
	through = max(through, r.log.firstHeld()-1)
	for through < r.log.applied && r.log.bytes(through, r.log.applied) > keepBytes {
		through++
	}
	r.log.evict(through)
}

// CachedBytes returns the size of the applied entries that are still in memory.
func (r *Raft) CachedBytes() int { return r.log.bytes(r.log.firstHeld()-1, r.log.applied) }

// TruncateTo returns an index up to which no member needs the log any more. A follower returns what its leader
// last said.
func (r *Raft) TruncateTo() base.Index {
	if r.role != Leader {
		return r.follow.truncateTo
	}
	index := min(r.log.commit, r.log.synced)
	for i := range r.lead.peers {
		p := &r.lead.peers[i]
		index = min(index, max(p.match, p.snapshot))
	}
	return index
}

// LogBytes returns the size of the log's entries after an index.
func (r *Raft) LogBytes(after base.Index) int { return r.log.bytes(after, r.log.last()) }

// Truncate discards the log up to index, which the caller's durable state must reflect.
func (r *Raft) Truncate(index base.Index) {
	if index > r.log.applied {
		r.broken("truncating to %d, which is not applied", index)
	}
	if index > r.log.base.Index {
		r.log.truncate(index)
		r.disk.next.truncate = true
	}
}
