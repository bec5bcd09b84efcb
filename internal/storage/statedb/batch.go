package statedb

import (
	"encoding/binary"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/pebbledb"
)

// maxPointDeletes is how many of a key's records ClearKey deletes one by one. Every read pays for
// each range deletion in the memtable, so those are kept for large keys.
const maxPointDeletes = 128

// largeKeyBytes is the size from which a cleared key's space is reclaimed at once, as a replica's is. Such a key may
// fill many tables.
const largeKeyBytes = tableBytes

// Batch is a set of changes that take effect in order, and all at once. Its methods copy their
// arguments, and leave their first error to Commit, which must be called.
type Batch struct {
	db    *DB
	batch *pebble.Batch
	err   error
	// path is empty if the batch must go through the memtable.
	path string
	// stored is ClearKey's view of the DB, made at its first use.
	stored     *pebble.Iterator
	tombstones map[base.GroupID]base.ReplicaID
	sampled    []sampled
	// buckets are those to which the batch adds changes.
	buckets []spaceBucket
	// removed and garbage are what to reclaim after the commit.
	removed []bounds
	garbage pebbledb.Garbage
	// key and number are scratch space.
	key    []byte
	number [binary.MaxVarintLen64]byte
}

// NewBatch starts a batch.
func (db *DB) NewBatch() *Batch { return db.NewBatchOf(0, "") }

// NewBatchOf starts a batch of about that many bytes. If it turns out large, it is written straight to tables, whose
// names start with path until the DB takes them.
func (db *DB) NewBatchOf(bytes int, path string) *Batch {
	return &Batch{db: db, batch: db.store.NewBatch(bytes), path: path}
}

// PutKey writes k's head.
func (b *Batch) PutKey(k Key, revision base.Revision) {
	b.key = appendKey(b.key[:0], k, markHead, "")
	b.putData(b.key, binary.AppendUvarint(b.number[:0], uint64(revision)), len(k.Position))
}

// PutField writes one of k's fields.
func (b *Batch) PutField(k Key, field string, value []byte) {
	b.key = appendKey(b.key[:0], k, markField, field)
	b.putData(b.key, value, len(field)+len(value))
}

// DeleteField deletes one of k's fields.
func (b *Batch) DeleteField(k Key, field string) {
	b.key = appendKey(b.key[:0], k, markField, field)
	b.deleteStored(b.key)
}

// ClearKey deletes k's head and all its stored fields. It must come before the batch's puts to k.
func (b *Batch) ClearKey(k Key) {
	all := bounds{appendKey(nil, k, markHead, ""), appendKey(nil, k, markEnd, "")}
	if b.stored != nil {
		b.stored.SetBounds(all.lower, all.upper)
	} else if it, err := b.db.store.Iter(b.db.store.Pebble, all.lower, all.upper); err != nil {
		b.note(err)
		return
	} else {
		b.stored = it
	}
	b.delete(all.lower, 0)
	deleted := 0
	for more := b.stored.SeekGE(appendKey(b.key[:0], k, markField, "")); more; more = b.stored.Next() {
		deleted++
		if deleted > maxPointDeletes {
			b.clearLarge(all)
			break
		}
		value := b.stored.LazyValue()
		b.delete(b.stored.Key(), value.Len())
	}
	b.note(b.stored.Error())
}

// clearLarge deletes a key that has many fields.
func (b *Batch) clearLarge(all bounds) {
	size, err := b.db.store.Pebble.EstimateDiskUsage(all.lower, all.upper)
	b.note(err)
	if size >= largeKeyBytes {
		b.remove(all)
		return
	}
	b.deleteRange(all)
	b.garbage.Add(all.lower, size+uint64(b.db.unflushed.within(all)))
}

// PutState writes a shard's state.
func (b *Batch) PutState(state *pb.ShardState) {
	value, err := state.MarshalVT()
	b.note(err)
	b.note(b.batch.Set(stateKey(base.GroupID(state.GetShard().GetShard())), value, nil))
}

// PutRecord writes a client's reply record.
func (b *Batch) PutRecord(group base.GroupID, client base.ClientID, record []byte) {
	b.key = appendRecordKey(b.key[:0], group, client)
	b.set(b.key, record)
}

// DeleteRecord deletes a client's reply record.
func (b *Batch) DeleteRecord(group base.GroupID, client base.ClientID) {
	b.key = appendRecordKey(b.key[:0], group, client)
	b.deleteStored(b.key)
}

// DeleteSpan deletes every key, key record and change in span.
func (b *Batch) DeleteSpan(space base.SpaceID, span base.Span) {
	for _, r := range spanRanges(space, span) {
		b.remove(r)
	}
	b.DeleteChanges(space, span)
}

// DeleteShard deletes the group's state and reply records, and leaves its keys.
func (b *Batch) DeleteShard(group base.GroupID) {
	b.note(b.batch.Delete(stateKey(group), nil))
	b.remove(recordBounds(group))
}

// PutTombstone records that the group's replicas below next never live here again. A tombstone
// never goes down.
func (b *Batch) PutTombstone(group base.GroupID, next base.ReplicaID) {
	key := appendID(nil, tombstonePrefix, group)
	value, found, err := b.db.store.Get(b.db.store.Pebble, key)
	var stored base.ReplicaID
	if found && err == nil {
		stored, err = decodeNumber[base.ReplicaID](key, value)
	}
	b.note(err)
	if b.tombstones == nil {
		b.tombstones = make(map[base.GroupID]base.ReplicaID)
	}
	next = max(next, stored, b.tombstones[group])
	b.tombstones[group] = next
	b.note(b.batch.Set(key, binary.AppendUvarint(b.number[:0], uint64(next)), nil))
}

// Commit makes the batch durable, and closes it.
func (b *Batch) Commit() error {
	if b.stored != nil {
		b.note(b.stored.Close())
	}
	if b.err != nil {
		b.note(b.batch.Close())
		return b.db.store.Check(b.err)
	}
	if err := b.write(); err != nil {
		return err
	}
	for _, r := range b.removed {
		b.db.store.Reclaim(r.lower, r.upper)
	}
	b.db.store.ReclaimGarbage(b.garbage)
	return nil
}

func (b *Batch) write() error {
	if b.path != "" && b.batch.Len() >= b.db.limits.ingestBatch && !b.db.store.Overgrown() {
		return b.db.store.CommitAsTables(b.batch, b.path)
	}
	// First, because the commit may itself cause the flush that resets the sample.
	b.db.unflushed.add(b.sampled)
	return b.db.store.Commit(b.batch)
}

// delete deletes a record whose value has that many bytes. The marker that Pebble leaves is garbage too.
func (b *Batch) delete(key []byte, valueBytes int) {
	b.note(b.batch.DeleteSized(key, uint32(valueBytes), nil))
	b.garbage.Add(key, uint64(len(key)+valueBytes))
}

// deleteStored is delete for a record whose size is not known.
func (b *Batch) deleteStored(key []byte) {
	valueBytes, _, err := b.db.store.ValueSize(key)
	b.note(err)
	b.delete(key, valueBytes)
}

// set writes a record. What it replaces is left to Pebble's own compactions, unless the disk is nearly full.
// Writes then only replace, and no flood of them will come to set those compactions off.
func (b *Batch) set(key, value []byte) {
	b.note(b.batch.Set(key, value, nil))
	if !b.db.store.Urgent() {
		return
	}
	valueBytes, found, err := b.db.store.ValueSize(key)
	b.note(err)
	if found {
		b.garbage.Add(key, uint64(len(key)+valueBytes))
	}
}

func (b *Batch) putData(key, value []byte, logicalBytes int) {
	b.set(key, value)
	if s, ok := draw(key, logicalBytes); ok {
		b.sampled = append(b.sampled, s)
	}
}

func (b *Batch) remove(r bounds) {
	if !r.empty() {
		b.deleteRange(r)
		b.removed = append(b.removed, r)
	}
}

func (b *Batch) deleteRange(r bounds) {
	if !r.empty() {
		b.note(b.batch.DeleteRange(r.lower, r.upper, nil))
		b.path = "" // Within a table, nothing says whether a range was deleted before or after a key in it was set.
	}
}

func (b *Batch) note(err error) {
	if b.err == nil {
		b.err = err
	}
}
