package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/job"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/snapshot"
)

// BeginExport proposes the entry at which a backup is to read the shard.
func (r *Replica) BeginExport() (raft.EntryID, *refusal.Error) {
	r.noticeLeadership()
	switch {
	case r.Closed():
		return raft.EntryID{}, r.whyClosed()
	case r.meta.Disputed():
		return raft.EntryID{}, r.whyDisputed()
	}
	index, _, why := r.Pin()
	return raft.EntryID{Index: index, Term: r.seen.Term}, why
}

// TakeExport hands over the view at the entry that BeginExport proposed, which the caller must close. The
// view includes the position from, and holds every write to its positions that was acknowledged before
// that call. Busy means that it is not there yet.
func (r *Replica) TakeExport(entry raft.EntryID, from base.Position) (*snapshot.Source, *refusal.Error) {
	taken, ok := r.pins.take(entry.Index)
	r.noticeLeadership()
	if !ok {
		switch why := r.whyNoPin(entry.Index); {
		case r.seen.Role != raft.Leader || r.seen.Term != entry.Term:
			return nil, r.notLeader()
		case why.GetCode() == refusal.Conflict:
			return nil, refusal.New(refusal.Unavailable, "%v", why)
		default:
			return nil, why
		}
	}
	// Another leader's pin at this index may be older than the call. The positions of a frozen shard
	// may since have been written in the shard that absorbed it.
	if at := taken.at; at.Applied != entry || at.Frozen() || !at.Span.Contains(from) {
		r.env.Out.hand(&job.Unpin{View: taken.view})
		return nil, refusal.New(refusal.Unavailable, "shard %d is changing its leader or its span", r.group)
	}
	return taken.view, nil
}
