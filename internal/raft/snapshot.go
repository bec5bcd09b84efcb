package raft

import "github.com/shardd/shardd/internal/base"

// installStage is how far a follower is in replacing its state. The log is about to be discarded,
// so until that is durable it takes and acknowledges no entries.
type installStage uint8

const (
	notInstalling installStage = iota
	// ingesting lasts from BeginInstall to Restore.
	ingesting
	// resetting lasts until Restore's write is synced.
	resetting
)

// startSnapshot asks the caller to send a follower a snapshot. It is called only after that follower has
// refused an append, so no snapshot is ever prepared for one that is down.
func (r *Raft) startSnapshot(p *peer) {
	p.mode, p.snapshot, p.due = snapshotting, r.log.base.Index, false
	r.lead.snapshots = append(r.lead.snapshots, p.member)
}

// SnapshotSent ends the sending that Ready.Snapshots asked for. index is the snapshot's last entry,
// or zero if it failed or was refused.
func (r *Raft) SnapshotSent(to base.Member, index base.Index) {
	p := r.lead.peer(to)
	switch {
	case p == nil || p.mode != snapshotting:
	case index <= p.match || index > r.log.last():
		p.probeAfter(1)
	default:
		// The follower speaks up when it has installed. Until it begins to, it would refuse a probe
		// and be sent a second snapshot.
		p.next, p.snapshot = index+1, index
		p.probeAfter(r.opts.ElectionTicks)
	}
}

// WantsSnapshot reports whether a snapshot that ends with last, offered by the leader of term,
// should be installed. It is not if the log reaches last: entries after it may have been
// acknowledged, and must be kept.
func (r *Raft) WantsSnapshot(from base.Member, term base.Term, last EntryID) bool {
	if term < r.hard.Term || last.Term > term || last.Term == 0 || from == r.self || from.Replica == 0 {
		return false
	}
	if term > r.hard.Term {
		r.enterTerm(term)
	}
	if !r.followLeader(from) {
		return false
	}
	if last.Index > r.follow.matched && !r.log.matches(last) {
		return true
	}
	r.agreeThrough(last.Index)
	r.learnCommit(last.Index)
	return false
}

// CatchUpTo reports whether the log already has an earlier entry that an offered snapshot covers. If so, the
// entries up to that one are known to be committed, and become applicable. It must follow a WantsSnapshot that
// said yes, with no event in between.
func (r *Raft) CatchUpTo(covered EntryID) bool {
	if r.install != notInstalling || !r.log.matches(covered) {
		return false
	}
	r.agreeThrough(covered.Index)
	r.learnCommit(covered.Index)
	return true
}

// BeginInstall stops the replica from taking entries. It must follow a WantsSnapshot that said yes, with no
// event in between. The caller then waits until the replica is Durable, replaces the state, and calls Restore.
func (r *Raft) BeginInstall() {
	if r.role != Follower {
		r.becomeFollower()
	}
	r.install = ingesting
}

// Restore says that the durable state is now that as of last, and restarts the log there. It also
// gives a replica with no state its first, with no BeginInstall. Term and vote are kept, unless
// last is from a later term.
func (r *Raft) Restore(last EntryID, config base.Config) {
	if last.Index < r.log.commit || r.log.hasState() && r.install != ingesting {
		r.broken("restoring to %d would discard entries that are needed", last.Index)
	}
	if r.install == ingesting {
		r.install = resetting
	}
	r.log = loadLog(config, Stored{Base: last})
	r.disk.reset(last)
	r.follow.matched, r.follow.missing, r.follow.ackDue = last.Index, EntryID{}, true
	r.afterLoad()
}
