package pebbledb

import (
	"bytes"
	"cmp"
	"container/heap"
	"errors"
	"fmt"
	"iter"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
	"github.com/cockroachdb/pebble/v2/sstable"
)

// minTableBytes is the size from which a table ends where the keys leap. Tables that keep to their own ranges do not
// overlap those of other shards, and so are not compacted with them.
const minTableBytes = 256 << 10

// CommitAsTables is Commit for a large batch that is mostly in order, and only sets and deletes single keys. It writes
// each byte once, where Commit writes it to the WAL, to a memtable and then to a table. The names of its temporary
// files start with path, which must be on the DB's file system.
func (db *DB) CommitAsTables(batch *pebble.Batch, path string) error {
	defer db.batches.recycle(batch)
	if err := db.CheckInPlace(); err != nil {
		return err
	}
	w := tableWriter{db: db, path: path}
	if err := w.writeAll(batch); err != nil {
		return db.Fail(Failed(db.fs.PathDir(path), err))
	}
	return db.Check(db.Ingest(w.files, w.name(len(w.files))))
}

// Overgrown reports whether so many new tables overlap that writes must wait for compactions. Pebble sees to that
// only for Commit.
func (db *DB) Overgrown() bool {
	return int(db.Pebble.Metrics().Levels[0].Sublevels) >= db.options.L0StopWritesThreshold
}

// tableWriter writes records, in order, to tables that do not overlap.
type tableWriter struct {
	db    *DB
	path  string
	files []string
	table *sstable.Writer
	bytes int
}

func (w *tableWriter) name(i int) string { return fmt.Sprintf("%s-%d.sst", w.path, i) }

func (w *tableWriter) writeAll(batch *pebble.Batch) error {
	var last run
	for r := range latestInOrder(batch) {
		if w.table != nil && (r.key[0] != last.key[0] || r.number != last.number && w.bytes >= minTableBytes) {
			if err := w.endTable(); err != nil {
				return err
			}
		}
		if err := w.write(r.record); err != nil {
			return errors.Join(err, w.endTable())
		}
		last.key, last.number = r.key, r.number
	}
	return w.endTable()
}

func (w *tableWriter) write(r record) error {
	if w.table == nil {
		name := w.name(len(w.files))
		// The keys have just left the write-back layer, so they are the ones that are about to be read.
		table, err := w.db.newTable(name, keepPages)
		if err != nil {
			return err
		}
		w.files, w.table = append(w.files, name), table
	}
	w.bytes += len(r.key) + len(r.value)
	switch r.kind {
	case pebble.InternalKeyKindSet, pebble.InternalKeyKindDelete, pebble.InternalKeyKindDeleteSized:
		return w.table.Raw().Add(pebble.MakeInternalKey(r.key, 0, r.kind), r.value, false)
	default:
		panic(fmt.Sprintf("a batch with a record of kind %s cannot be committed as tables", r.kind))
	}
}

func (w *tableWriter) endTable() error {
	table := w.table
	if table == nil {
		return nil
	}
	w.table, w.bytes = nil, 0
	return table.Close()
}

// record is one change in a batch, whose memory it shares.
type record struct {
	kind       pebble.InternalKeyKind
	key, value []byte
}

// nextRecord reads a batch that this process has made, which is therefore well formed.
func nextRecord(from *batchrepr.Reader) (r record, found bool) {
	var err error
	r.kind, r.key, r.value, found, err = from.Next()
	if err != nil {
		panic(err)
	}
	return r, found
}

// run is a stretch of a batch in which the keys ascend. It stands at one of its records.
type run struct {
	record
	rest batchrepr.Reader
	// number counts the runs before this one in the batch.
	number int
}

// latestInOrder merges a batch's runs. For each key it yields the run that stands at the last change to that key.
func latestInOrder(batch *pebble.Batch) iter.Seq[*run] {
	return func(yield func(*run) bool) {
		runs := runsOf(batch.Reader())
		heap.Init(&runs)
		var last []byte
		for len(runs) > 0 {
			first := runs[0]
			if !bytes.Equal(first.key, last) && !yield(first) {
				return
			}
			last = first.key
			var more bool
			first.record, more = nextRecord(&first.rest)
			if more {
				heap.Fix(&runs, 0)
			} else {
				heap.Pop(&runs)
			}
		}
	}
}

func runsOf(records batchrepr.Reader) (runs runHeap) {
	var last []byte
	for {
		unread := len(records)
		r, found := nextRecord(&records)
		if !found {
			return runs
		}
		if len(runs) == 0 || bytes.Compare(r.key, last) <= 0 {
			if len(runs) > 0 {
				ended := runs[len(runs)-1]
				ended.rest = ended.rest[:len(ended.rest)-unread]
			}
			runs = append(runs, &run{record: r, rest: records, number: len(runs)})
		}
		last = r.key
	}
}

// runHeap is a heap whose top stands at the lowest key, and is the latest of the runs that do.
type runHeap []*run

func (h runHeap) Len() int      { return len(h) }
func (h runHeap) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *runHeap) Push(x any)   { *h = append(*h, x.(*run)) }

func (h runHeap) Less(i, j int) bool {
	return cmp.Or(bytes.Compare(h[i].key, h[j].key), h[j].number-h[i].number) < 0
}

func (h *runHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
