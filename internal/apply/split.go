package apply

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// CanSplit reports whether split would have an effect on the shard.
func (m Meta) CanSplit(split *pb.Split) bool {
	at := base.Position(split.GetAt())
	return m.Epoch == base.Epoch(split.GetEpoch()) && m.Config.Settled() && !m.Merging() && !m.Held() && m.Span.Contains(at) && at != m.Span.Start &&
		base.GroupID(split.GetRight()) > m.Group
}

// split applies a split's entry, and returns the right half, or nil if the split is out of date.
// The dirty keys of both halves stay in s, so neither half may be used until a checkpoint of each
// has been saved, in one batch.
func (s *Shard) split(entry raft.Entry, split *pb.Split) *Shard {
	if !s.meta.CanSplit(split) {
		return nil
	}
	s.meta.Epoch++
	s.timers, s.meta.Hold = nil, Hold{}
	s.dropAgenda()
	right := New(s.meta, s.machine)
	// The right half's first checkpoint follows the left half's in one batch. It must not sweep, or it would
	// delete the idempotency records that the left half's checkpoint has just renewed.
	right.sweep = nil
	right.records = s.records.clone(s.meta.Group)
	right.meta.Group = base.GroupID(split.GetRight())
	right.meta.Applied = raft.EntryID{Index: base.InitialIndex, Term: base.InitialTerm}
	right.meta.Config.Index = base.InitialIndex
	right.meta.Rebuilt = 0
	right.meta.LastSplit, s.meta.LastSplit = raft.EntryID{}, entry.EntryID
	right.meta.Span.Start = base.Position(split.GetAt())
	s.meta.Span.End = right.meta.Span.Start
	s.meta.Changes, right.meta.Changes = s.meta.Changes.Split(s.meta.Span, right.meta.Span)
	return right
}
