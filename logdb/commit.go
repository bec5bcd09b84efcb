package logdb

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// runBytes ends a run, so that reading or keeping one entry does not cost many.
	runBytes = 256 << 10
	// maxPointDeletes is how many runs are deleted one by one. Pebble sorts all of a memtable's
	// range deletions again for the first read after each, and thousands of quiet groups would
	// pile them up.
	maxPointDeletes = 4
)

// Write is a change to one group's log.
type Write struct {
	Group base.GroupID
	// Replica is stored with the hard state. A higher one than is stored starts from nothing, and
	// zero stands for the stored one.
	Replica base.ReplicaID
	raft.Write
	// Delete removes all that is stored for the group, before any other change in this Write.
	Delete bool
}

// outline is what Commit knows of a stored log, so that it need not read.
type outline struct {
	head Head
	last base.Index
	// runs holds the first index of each stored run, in order.
	runs []base.Index
	// bytes is about the size of the runs. It leaves out those that were stored before the DB was opened.
	bytes uint64
}

// Commit makes the writes durable, each group's in order, in one batch with one sync. After an error the DB is
// of no more use.
func (db *DB) Commit(writes []Write) error {
	c := commit{DB: db, batch: db.newBatch(writes), garbage: new(pebbledb.Garbage)}
	for _, place := range db.byGroup(writes) {
		if err := c.add(&writes[place.index]); err != nil {
			_ = c.batch.Close() // It fails only if it was closed before.
			return db.store.Fail(fmt.Errorf("writing the log of group %d: %w", place.group, err))
		}
	}
	if err := db.store.Commit(c.batch); err != nil {
		return err
	}
	for i := range writes {
		if w := &writes[i]; w.Delete {
			db.store.Reclaim(appendKey(nil, w.Group, 0), appendKey(nil, w.Group+1, 0))
		}
	}
	db.store.ReclaimGarbage(*c.garbage)
	return nil
}

// newBatch starts a batch that has room for the writes.
func (db *DB) newBatch(writes []Write) *pebble.Batch {
	const perWrite = 256
	bytes := 0
	for i := range writes {
		bytes += perWrite
		for j := range writes[i].Entries {
			bytes += writes[i].Entries[j].Size()
		}
	}
	return db.store.NewBatch(bytes)
}

// SetUrgent says whether the disk is nearly full, so that the space of truncated entries must return at once. It is
// safe from any goroutine.
func (db *DB) SetUrgent(urgent bool) { db.store.SetUrgent(urgent) }

// place is where one of a group's writes is in a commit.
type place struct {
	group base.GroupID
	index int
}

// byGroup puts writes in the order of their keys, which is what a memtable takes fastest. Those of one
// group keep their order.
func (db *DB) byGroup(writes []Write) []place {
	db.places = db.places[:0]
	for i := range writes {
		db.places = append(db.places, place{writes[i].Group, i})
	}
	slices.SortFunc(db.places, func(a, b place) int { return cmp.Or(cmp.Compare(a.group, b.group), a.index-b.index) })
	return db.places
}

// commit fills a batch. It ignores the errors of the batch's methods: only an indexed batch has any.
type commit struct {
	*DB
	batch   *pebble.Batch
	garbage *pebbledb.Garbage
}

func (c commit) add(w *Write) error {
	log := c.groups[w.Group]
	if log != nil && (w.Delete || w.Replica > log.head.Replica) {
		c.remove(log)
		log = nil
	}
	if w.Hard == (raft.HardState{}) && w.Reset == (raft.EntryID{}) && len(w.Entries) == 0 && w.Truncate == (raft.EntryID{}) {
		return nil
	}
	var stored Head
	if log != nil {
		stored = log.head
	} else {
		log = &outline{head: Head{Group: w.Group, Replica: w.Replica}}
		c.groups[w.Group] = log
	}
	if w.Replica != 0 && w.Replica != log.head.Replica {
		return fmt.Errorf("replica %d wrote to it, but it belongs to replica %d", w.Replica, log.head.Replica)
	}

	if w.Hard != (raft.HardState{}) {
		log.head.Hard = w.Hard
	}
	if w.Reset != (raft.EntryID{}) {
		c.deleteRuns(log, log.runs)
		log.head.Base, log.last, log.runs = w.Reset, w.Reset.Index, nil
	}
	if err := c.appendEntries(log, w.Entries); err != nil {
		return err
	}
	if err := c.truncate(log, w.Truncate); err != nil {
		return err
	}
	if log.head != stored {
		c.key, c.value = appendKey(c.key[:0], w.Group, kindHead), appendHead(c.value[:0], log.head)
		_ = c.batch.Set(c.key, c.value, nil)
	}
	return nil
}

func (c commit) remove(log *outline) {
	group := log.head.Group
	c.deleteRuns(log, log.runs)
	c.key = appendKey(c.key[:0], group, kindHead)
	_ = c.batch.Delete(c.key, nil)
	delete(c.groups, group)
}

func (c commit) appendEntries(log *outline, entries []raft.Entry) error {
	if len(entries) == 0 {
		return nil
	}
	first := entries[0].Index
	if first <= log.head.Base.Index || first > log.last+1 {
		return fmt.Errorf("entry %d does not join a log that runs from after %d to %d", first, log.head.Base.Index, log.last)
	}
	if first <= log.last {
		kept, _ := slices.BinarySearch(log.runs, first)
		c.deleteRuns(log, log.runs[kept:])
		log.runs, log.last = log.runs[:kept], first-1
	}
	c.value = c.value[:0]
	for i, e := range entries {
		if e.Index != log.last+1 {
			return fmt.Errorf("entry %d follows entry %d", e.Index, log.last)
		}
		c.value, log.last = wire.AppendEntry(c.value, e), e.Index
		if len(c.value) >= runBytes || i == len(entries)-1 {
			c.key = appendRunKey(c.key[:0], log.head.Group, first)
			_ = c.batch.Set(c.key, c.value, nil)
			log.runs, log.bytes = append(log.runs, first), log.bytes+uint64(len(c.value))
			first, c.value = e.Index+1, c.value[:0]
		}
	}
	return nil
}

func (c commit) truncate(log *outline, through raft.EntryID) error {
	if through.Index <= log.head.Base.Index {
		return nil
	}
	if through.Index > log.last {
		return fmt.Errorf("cannot truncate up to entry %d a log that ends at %d", through.Index, log.last)
	}
	gone := len(log.runs)
	if through.Index < log.last {
		var starts bool
		gone, starts = slices.BinarySearch(log.runs, through.Index+1)
		if !starts {
			gone-- // That run holds the first entry that stays.
		}
	}
	c.deleteRuns(log, log.runs[:gone])
	log.head.Base, log.runs = through, slices.Delete(log.runs, 0, gone)
	return nil
}

// deleteRuns covers no more than it must: range deletions that nest cost Pebble quadratic time.
func (c commit) deleteRuns(log *outline, runs []base.Index) {
	if len(runs) == 0 {
		return
	}
	group, dead := log.head.Group, log.bytes*uint64(len(runs))/uint64(len(log.runs))
	log.bytes -= dead
	c.key = appendRunKey(c.key[:0], group, runs[0])
	c.garbage.Add(c.key, dead)
	if len(runs) > maxPointDeletes {
		c.limit = appendRunKey(c.limit[:0], group, runs[len(runs)-1]+1)
		_ = c.batch.DeleteRange(c.key, c.limit, nil)
		return
	}
	for _, first := range runs {
		c.key = appendRunKey(c.key[:0], group, first)
		_ = c.batch.Delete(c.key, nil)
	}
}
