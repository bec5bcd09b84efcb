package changes

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"iter"
	"slices"
	"sort"
	"sync"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
)

const (
	// A run's memory grows up to maxRunBytes, so that neither a quiet shard nor a busy one wastes much.
	minRunBytes, maxRunBytes = 256, 64 << 10
	// rowOverhead is the size of a row.
	rowOverhead = 48
)

// Tail holds a shard's latest changes in memory, in order of revision. Those that a checkpoint has stored stay until the
// next one only if somebody is reading, who would otherwise have to search a bucket after each.
type Tail struct {
	// from is the revision after which the tail has every change.
	from base.Revision
	// saved are in the state DB, saving are on their way there, and unsaved wait for a checkpoint.
	saved, saving, unsaved rows
	expired                []Expired
	// wanted is set if the tail has been read since the last checkpoint was stored.
	wanted bool
	// run is the rest of the memory that the latest changes were copied to.
	run []byte
}

// rows is some changes, and the memory that they hold.
type rows struct {
	list  []row
	bytes int
	// runs are those of the largest size that the rows' data lies in.
	runs []*fullRun
}

type fullRun [maxRunBytes]byte

// spareRuns saves a busy shard from touching fresh memory for every change.
var spareRuns = sync.Pool{New: func() any { return new(fullRun) }}

// newRun returns memory for at least size bytes.
func (rs *rows) newRun(size int) []byte {
	size = max(size, min(max(rs.bytes, minRunBytes), maxRunBytes))
	rs.bytes += size
	if size != maxRunBytes {
		return make([]byte, size)
	}
	run := spareRuns.Get().(*fullRun)
	rs.runs = append(rs.runs, run)
	return run[:]
}

// row is one change. Its data is its position, and then the packed change.
type row struct {
	bucket        base.Time
	revision      base.Revision
	data          []byte
	positionBytes int
}

func (r *row) position() []byte { return r.data[:r.positionBytes] }
func (r *row) packed() []byte   { return r.data[r.positionBytes:] }

// StartAfter tells the tail that it has no say about the changes up to a revision, which are all stored.
func (t *Tail) StartAfter(revision base.Revision) { t.from = revision }

// Add copies a change into the tail.
func (t *Tail) Add(bucket base.Time, revision base.Revision, position, packed []byte) {
	size := len(position) + len(packed)
	if size > len(t.run) {
		t.run = t.unsaved.newRun(size)
	}
	data := append(append(t.run[:0:size], position...), packed...)
	t.run = t.run[size:]
	t.unsaved.list = append(t.unsaved.list, row{bucket, revision, data, len(position)})
	t.unsaved.bytes += rowOverhead
}

// Drop has the next checkpoint delete buckets.
func (t *Tail) Drop(expired []Expired) {
	t.expired = append(t.expired, expired...)
	for _, e := range expired {
		t.unsaved.list = slices.DeleteFunc(t.unsaved.list, func(r row) bool {
			return r.bucket == e.Bucket && e.Span.Contains(base.Position(r.position()))
		})
	}
}

// Clip returns what the tail has yet to store for a part of its span.
func (t *Tail) Clip(span base.Span) (clipped Tail) {
	for _, e := range t.expired {
		if e.Span.Overlaps(span) {
			clipped.expired = append(clipped.expired, Expired{e.Bucket, e.Span.Intersect(span)})
		}
	}
	for _, r := range t.unsaved.list {
		if span.Contains(base.Position(r.position())) {
			clipped.Add(r.bucket, r.revision, r.position(), r.packed())
		}
	}
	return clipped
}

// DirtyBytes is the memory of the changes that wait for a checkpoint.
func (t *Tail) DirtyBytes() int { return t.unsaved.bytes }

// CachedBytes is the memory that DropCached would free.
func (t *Tail) CachedBytes() int { return t.saved.bytes }

// DropCached lets go of the changes that are stored.
func (t *Tail) DropCached() {
	if list := t.saved.list; len(list) > 0 {
		t.from = max(t.from, list[len(list)-1].revision)
	}
	for _, run := range t.saved.runs {
		spareRuns.Put(run)
	}
	t.saved = rows{}
}

// after yields the changes above a revision, which must not be below from.
func (t *Tail) after(revision base.Revision) iter.Seq[*row] {
	return func(yield func(*row) bool) {
		for _, list := range [...][]row{t.saved.list, t.saving.list, t.unsaved.list} {
			for i := sort.Search(len(list), func(i int) bool { return list[i].revision > revision }); i < len(list); i++ {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// Checkpoint is what a tail has to store. It does not change.
type Checkpoint struct {
	rows    rows
	expired []Expired
}

// Checkpoint takes what has gathered since the last checkpoint, for which Saved must have been called.
func (t *Tail) Checkpoint() Checkpoint {
	c := Checkpoint{t.unsaved, t.expired}
	t.saving, t.unsaved, t.expired, t.run = t.unsaved, rows{}, nil, nil
	return c
}

// Saved tells the tail that its last checkpoint is in the state DB.
func (t *Tail) Saved() {
	t.DropCached()
	t.saved, t.saving = t.saving, rows{}
	if !t.wanted {
		t.DropCached()
	}
	t.wanted = false
}

// Bytes is about the memory that the checkpoint holds.
func (c Checkpoint) Bytes() int { return c.rows.bytes }

// WriteTo adds the checkpoint to batch. It writes the changes in the DB's order, which costs the DB least.
func (c Checkpoint) WriteTo(batch *statedb.Batch, space base.SpaceID) {
	for _, e := range c.expired {
		if e.Bucket == AllBuckets {
			batch.DeleteChanges(space, e.Span)
		} else {
			batch.DeleteBucket(space, e.Bucket, e.Span)
		}
	}
	for _, place := range c.rows.inStoredOrder() {
		r := &c.rows.list[place.index]
		batch.PutChange(space, statedb.Change{Bucket: r.bucket, Position: base.Position(r.position()), Revision: r.revision, Packed: r.packed()})
	}
}

// place stands for a row while rows are sorted. Most are told apart by the first bytes of their positions, so the rows
// themselves are seldom looked at.
type place struct {
	bucket base.Time
	start  uint64
	index  int
}

func (rs rows) inStoredOrder() []place {
	places := make([]place, len(rs.list))
	for i := range rs.list {
		var start [8]byte
		copy(start[:], rs.list[i].position())
		places[i] = place{rs.list[i].bucket, binary.BigEndian.Uint64(start[:]), i}
	}
	slices.SortFunc(places, func(a, b place) int {
		switch {
		case a.bucket != b.bucket:
			return cmp.Compare(a.bucket, b.bucket)
		case a.start != b.start:
			return cmp.Compare(a.start, b.start)
		default:
			return cmp.Or(bytes.Compare(rs.list[a.index].position(), rs.list[b.index].position()), a.index-b.index)
		}
	})
	return places
}
