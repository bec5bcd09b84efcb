package apply

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
)

// Replayed is a shard that has been taken to the end of its log in memory, for a recovery. It also
// holds what it gave away by splits on the way, as it was at those splits.
type Replayed struct {
	*Shard
	// Reach covers every position that the shard held at any entry of the replay.
	Reach base.Span
	// nextTimer is Meta.NextTimer for all of Reach.
	nextTimer base.Time
	// stored is the shard's descriptor before the replay.
	stored base.Descriptor
	// givenAway is the right halves of its splits on the way, oldest first.
	givenAway []Meta
}

// Replay applies the entries in tail, whether or not they were committed. It stores nothing except a restore's
// loads, which a second replay would store again unchanged. neighbour returns the stored state of another shard on
// the node, or nil. The replay stops before a merge's commit whose right shard is not frozen on this node, since
// such an entry cannot have been committed.
func (s *Shard) Replay(db *statedb.DB, tail []raft.Entry, neighbour func(base.GroupID) (*Shard, error)) (*Replayed, error) {
	r := &Replayed{Shard: s, Reach: s.meta.Span, stored: s.meta.Descriptor}
	for i, entry := range tail {
		var err error
		if entry.Kind == raft.EntryStructural {
			err = r.restructure(db, entry, neighbour)
		} else if entry.Kind == raft.EntryCommands && !wire.IsDelta(entry.Data) && s.machine != nil && s.machine.Version() < s.meta.Version {
			err = fmt.Errorf("entry %d needs version %d of machine %q, which this build lacks", entry.Index, s.meta.Version, s.meta.Space.Machine)
		} else if outcome, fault := s.Apply(db, tail[i:i+1], 0); outcome.Parked != "" {
			err = errors.New(outcome.Parked)
		} else {
			err = fault
		}
		if err != nil {
			return nil, fmt.Errorf("shard %d: %w", s.meta.Group, err)
		}
		if s.meta.Applied != entry.EntryID {
			break
		}
	}
	r.noteTimers()
	return r, nil
}

func (r *Replayed) restructure(db *statedb.DB, entry raft.Entry, neighbour func(base.GroupID) (*Shard, error)) error {
	decoded, err := wire.DecodeStructural(entry.Data)
	if err != nil {
		return fmt.Errorf("entry %d: %w", entry.Index, err)
	}
	var local Local
	if attempt, absorbs := r.meta.Absorbs(decoded); absorbs {
		local.Frozen, err = neighbour(attempt.Right.Group)
		if err != nil || local.Frozen == nil || !local.Frozen.meta.FrozenFor(attempt) {
			return err
		}
	}
	if decoded.GetSplit() != nil {
		r.noteTimers() // The right half's timers are about to leave the shard.
	}
	done := r.Restructure(entry, decoded, local)
	r.Reach = r.Reach.Cover(r.meta.Span)
	if done.Right != nil {
		r.givenAway = append(r.givenAway, done.Right.meta)
	}
	if decoded.GetLoad() != nil {
		batch := db.NewBatch()
		done.Filling.WriteTo(batch)
		return batch.Commit()
	}
	return nil
}

func (r *Replayed) noteTimers() {
	if due := r.meta.NextTimer; r.nextTimer == 0 || due != 0 && due < r.nextTimer {
		r.nextTimer = due
	}
}

// Refound returns the first checkpoint of a new shard that takes over d's span, which is within
// Reach. Its revision starts from the clock, so that it is above those of writes that were lost.
func (r *Replayed) Refound(d base.Descriptor, now base.Time, atLeast base.Version) *Checkpoint {
	meta := FirstMeta(d, now)
	meta.Revision = max(meta.Revision, r.meta.Revision)
	meta.Time, meta.Horizon, meta.Version, meta.NextTimer = r.meta.Time, r.meta.Horizon, max(r.meta.Version, atLeast), r.nextTimer
	meta.Format, meta.Ahead, meta.Schema = r.meta.Format, r.meta.Ahead, r.meta.Schema
	meta.Blank = r.meta.Blank
	if r.meta.Loading.Closed {
		meta.NextTimer = unknownTimer
	}
	heir := New(meta, r.machine)
	r.bequeathChanges(heir)
	heir.records = r.records.clone(r.meta.Group)
	for c := range r.dirty.All() {
		if d.Span.Contains(d.Space.Position(c.Key)) {
			heir.dirty.Absorb([]byte(c.Key), c)
		}
	}
	for id, a := range r.dirty.KeyRecords() {
		if d.Span.Contains(d.Space.Position(id.Key)) {
			heir.dirty.PutKeyRecord(id, a)
		}
	}
	return heir.Checkpoint()
}

// bequeathChanges gives a new shard the changes of its span, and marks where its history may break.
func (r *Replayed) bequeathChanges(heir *Shard) {
	span, ledger := heir.meta.Span, &heir.meta.Changes
	heir.tail = r.tail.Clip(span)
	for _, owner := range slices.Backward(append(slices.Clip(r.givenAway), r.meta)) {
		if !owner.Span.Overlaps(span) {
			continue
		}
		*ledger = owner.Changes.Clip(span)
		if owner.Span.Covers(span) {
			vantage := wire.Vantage{Generation: r.stored.Generation, Epoch: r.stored.Epoch, Term: r.meta.Applied.Term}
			heir.meta.BreakHistory(changes.Survived{Revision: owner.Revision, Vantage: vantage})
			return
		}
		break
	}
	// No one ledger speaks for the span, so its changes start afresh.
	setting := ledger.Setting
	*ledger, heir.tail = changes.Ledger{}, changes.Tail{}
	ledger.Set(setting, span, heir.meta.Revision, heir.meta.Time)
	heir.tail.Drop([]changes.Expired{{Bucket: changes.AllBuckets, Span: span}})
	heir.meta.BreakHistory(changes.Survived{})
}

// BreakHistory notes that a recovery has made the shard, for readers of its changes. A shard of the first format has had none.
func (m *Meta) BreakHistory(survived changes.Survived) {
	if m.RunsOnce() {
		m.Changes.Break(m.Descriptor, survived)
	}
}
