package raft

import "github.com/shardd/shardd/internal/base"

// announceBytes returns how much must commit at once to be worth a message of its own.
func (o *Options) announceBytes() int {
	const least = 4 << 10
	return max(o.MaxAppendBytes/4, least)
}

// advanceCommit moves the commit index up to what a quorum has synced. It counts replicas only for an entry of
// this term, because an older entry that is on a majority can still be overwritten (paper, figure 8). Earlier
// entries commit along with the one that is counted.
func (r *Raft) advanceCommit() {
	l := r.lead
	index := agreed(r.log.config(), func(m base.Member) base.Index {
		if m == r.self {
			return r.log.synced
		}
		return l.peer(m).match
	})
	if index <= r.log.commit || r.log.id(index).Term != r.hard.Term {
		return
	}
	changed := r.log.commit < l.change && l.change <= index
	if changed || r.log.bytes(r.log.commit, index) >= r.opts.announceBytes() {
		// A change to the group has just committed. Followers act on it when they apply it, so they are told
		// now and not with the next entry. So they are of large entries, which they hold in memory until then.
		for i := range l.peers {
			if p := &l.peers[i]; p.mode == replicating {
				p.due = true
			}
		}
	}
	r.log.commit = index
	r.releaseReads()
	if !r.electable() {
		r.retire()
	}
}

// learnCommit takes the leader's commit index, as far as this log is known to agree with its own.
// It waits for the term to be durable. Otherwise a restart could leave this replica in an earlier
// term, following a leader that lacks entries which it has applied.
func (r *Raft) learnCommit(commit base.Index) {
	r.follow.commit = max(r.follow.commit, commit)
	if r.disk.pastBarrier() {
		r.log.commit = max(r.log.commit, min(r.follow.commit, r.follow.matched))
	}
}

// Applicable returns the entries after the last applied that are committed and synced here, up to
// maxBytes but at least one. There are none while a snapshot replaces the state.
func (r *Raft) Applicable(maxBytes int) []Entry {
	through := min(r.log.commit, r.log.synced)
	if through <= r.log.applied || r.install == ingesting {
		return nil
	}
	return r.log.slice(r.log.applied+1, through, maxBytes)
}

// OnlyCommandsUnapplied reports whether all entries after the last applied, committed or not, are commands.
func (r *Raft) OnlyCommandsUnapplied() bool { return r.log.lastOther <= r.log.applied }

// MayApply reports whether the entries up to index are committed and synced here.
func (r *Raft) MayApply(index base.Index) bool { return index <= min(r.log.commit, r.log.synced) }

// Applied says that the entries up to index have been applied.
func (r *Raft) Applied(index base.Index) {
	if !r.MayApply(index) {
		r.broken("entry %d was applied before it was committed and synced", index)
	}
	if index > r.log.applied {
		r.log.apply(index)
	}
}
