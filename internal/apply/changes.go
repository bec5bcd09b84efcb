package apply

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// CanKeep reports whether a setting would have an effect on the shard. Nothing may change a shard that is part of a merge.
func (m Meta) CanKeep(keeping *pb.Keeping) bool {
	return keeping.GetSerial() > m.Changes.Serial && !m.Merging() && m.RunsOnce()
}

// Keep takes a setting, if it has an effect. It returns the buckets that must then be deleted, which a new shard has none of.
func (m *Meta) Keep(keeping *pb.Keeping) []changes.Expired {
	if !m.CanKeep(keeping) {
		return nil
	}
	return m.Changes.Set(changes.SettingOf(keeping), m.Span, m.Revision, m.Time)
}

func (m Meta) side() changes.Side {
	return changes.Side{Ledger: m.Changes, Span: m.Span, Revision: m.Revision, Now: m.Time}
}

// keepChange adds to the feed the write that t has gathered from a delta, which has taken the shard's latest revision.
func (t *tx) keepChange(write *wire.Effect, revision base.Revision) {
	m := &t.shard.meta
	head := wire.Change{
		Cleared: write.Cleared || write.Emptied, Deleted: write.Emptied, Time: m.Time, Revision: revision, Operation: write.Operation,
	}
	t.packed = head.AppendTo(t.packed[:0])
	for f := range t.writes.Fields.All() {
		t.packed = wire.AppendChangedField(t.packed, f.Name, f.Value)
	}
	t.position = m.Space.AppendPosition(t.position[:0], write.Key)
	bucket := m.Changes.Add(m.Span, m.Time, m.Revision, len(t.position)+len(t.packed))
	t.shard.tail.Add(bucket, m.Revision, t.position, t.packed)
	if w := t.shard.written; w != nil {
		w.Keys = append(w.Keys, write.Key)
	}
}

// Written is the keys that have had changes after a revision, in order. They alias their entries.
type Written struct {
	After base.Revision
	Keys  [][]byte
}

// ListWritten has the shard list the keys of its changes from now until TakeWritten, if that is wanted.
func (s *Shard) ListWritten(wanted bool) {
	if wanted {
		s.written = &Written{After: s.meta.Revision}
	}
}

// TakeWritten returns the zero value unless a list was wanted.
func (s *Shard) TakeWritten() (w Written) {
	if s.written != nil {
		w, s.written = *s.written, nil
		slices.SortFunc(w.Keys, bytes.Compare)
	}
	return w
}

// Feeding is what a leader needs to answer readers of changes, beyond its shard.
type Feeding struct {
	Term      base.Term
	PageBytes int
	// Followed is set if readers are waiting for changes.
	Followed bool
}

// ReadChanges answers a reader of the feed. An error is a storage fault.
func (s *Shard) ReadChanges(db *statedb.DB, ask *sharddpb.ChangesAsk, now base.Time, as Feeding) (changes.Answer, error) {
	if s.meta.Frozen() {
		return changes.Answer{Refused: refusal.New(refusal.Busy, "shard %d is being merged", s.meta.Group)}, nil
	}
	t := &tx{shard: s, db: db}
	source := changes.Source{
		Descriptor: s.meta.Descriptor, Revision: s.meta.Revision, Now: max(now, s.meta.Time), Term: as.Term,
		Ledger: &s.meta.Changes, Tail: &s.tail, DB: db, State: appliedState{t}, PageBytes: as.PageBytes,
	}
	answer, err := source.Answer(ask)
	if err := errors.Join(err, t.fault); err != nil {
		return answer, fmt.Errorf("shard %d: %w", s.meta.Group, err)
	}
	return answer, nil
}

// AwaitsTransaction reports whether a survey must wait, because a transaction that may have committed when the shard was at
// the revision began has yet to write one of its keys. An error is a storage fault.
func (s *Shard) AwaitsTransaction(db *statedb.DB, survey *sharddpb.ChangesAsk, began base.Revision) (bool, error) {
	if err := s.loadAgenda(db); err != nil || s.unsettled.agenda == nil || s.meta.Frozen() || !s.meta.Changes.Keeps() {
		return false, err
	}
	wanted := base.Span{Start: base.Position(survey.GetKeyStart()), End: base.Position(survey.GetKeyEnd())}
	return s.unsettled.agenda.AnyWritten(wanted, began), nil
}

// appliedState is a changes.State. It leaves a storage fault in its tx.
type appliedState struct{ t *tx }

func (a appliedState) Positions(span base.Span) iter.Seq[base.Position] {
	return func(yield func(base.Position) bool) {
		s := a.t.shard
		keys := cache.WalkKeys(a.t.db, s.meta.Space, span, &s.dirty, &s.saving)
		keys.All(func(position string, _ []byte) bool { return yield(base.Position(position)) })
		a.t.fault = errors.Join(a.t.fault, keys.Close())
	}
}

func (a appliedState) Fields(key, from string) (base.Revision, iter.Seq2[string, []byte]) {
	a.t.begin([]byte(key))
	return a.t.seenRevision(), func(yield func(string, []byte) bool) {
		a.t.walk(cache.Window{From: from}, func(name string, value []byte) bool { return yield(name, nonNil(value)) })
	}
}
