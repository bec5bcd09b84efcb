package cache

import (
	"bytes"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// Change is what has been done to one key in one layer, on top of the layers beneath it and the state DB. It is
// sized to fill exactly two cache lines.
type Change struct {
	Key string
	// Revision is zero if the key is left with no fields.
	Revision base.Revision
	Fields   Fields
	// inline backs Fields, and shortKey backs Key, so that most changes take one allocation.
	inline   [1]Field
	shortKey [30]byte
	// Cleared hides all of the key's fields in the layers beneath.
	Cleared bool
	// revisionRead is used only in the read cache, which may know a key's fields without knowing its revision.
	revisionRead bool
}

// changeOverhead estimates the memory that a change and its slot in the table take.
const changeOverhead = 128

// Layer is a write-back layer: it holds the changes to a shard's keys and key records between two checkpoints.
type Layer struct {
	// The table gives a Layer its methods Find and All.
	table
	keyRecords map[KeyRecordID]KeyRecord
	bytes      int
	// shares is set once the layer holds a value that is not its own copy, and so must not be written over.
	shares bool
	// order is nil unless the shard has been scanned of late.
	order *order
	// gaps is nil until a walk needs it. Only a shard's newest applied layer keeps it up to date.
	gaps *shardGaps
}

// Successor returns the empty layer that takes over from l at a checkpoint.
func (l *Layer) Successor() Layer { return Layer{order: l.order.successor(), gaps: l.gaps} }

// Reset empties a layer of which nothing is used any more, not even a change's key, and keeps its memory.
func (l *Layer) Reset() {
	l.reset()
	*l = Layer{table: l.table}
}

// KeyRecordID names one of a key's records, such as a timer.
type KeyRecordID struct {
	Kind      *wire.KeyRecordKind
	Key, Name string
}

// KeyRecord holds a key record's time and value. The zero value means that the record is deleted.
type KeyRecord struct {
	Time  base.Time
	Value []byte
	// fresh is set if nothing beneath the layer has the record.
	fresh bool
}

// Bytes is about the memory that the layer holds.
func (l *Layer) Bytes() int { return l.bytes }

// KeyRecords returns the key records that have changed. The caller must not modify the map.
func (l *Layer) KeyRecords() map[KeyRecordID]KeyRecord { return l.keyRecords }

// PutKeyRecord writes a key record.
func (l *Layer) PutKeyRecord(id KeyRecordID, a KeyRecord) {
	if l.keyRecords == nil {
		l.keyRecords = map[KeyRecordID]KeyRecord{}
	}
	overhead := changeOverhead + len(id.Key) + len(id.Name)
	if old, found := l.keyRecords[id]; found {
		l.bytes -= overhead + len(old.Value)
		a.fresh = old.fresh
	}
	if a.fresh && a.Time == 0 {
		delete(l.keyRecords, id)
		return
	}
	l.keyRecords[id] = a
	l.bytes += overhead + len(a.Value)
}

// AddKeyRecord writes a key record that does not exist. If it is deleted before the layer is stored, it leaves no trace.
// That suits only a layer beneath which nothing changes.
func (l *Layer) AddKeyRecord(id KeyRecordID, a KeyRecord) {
	a.fresh = true
	l.PutKeyRecord(id, a)
}

// Absorb adds a finished command's writes, and keeps their values.
func (l *Layer) Absorb(key []byte, writes *Change) {
	c := l.begin(key, writes)
	for f := range writes.Fields.All() {
		l.bytes += c.Fields.Put(f)
	}
	l.shares = true
}

// AbsorbCopy is Absorb, but copies the values. One goes over the layer's old value if it has the same size, which saves
// an allocation for each write to a busy key. So a value that was read from the layer is valid only until the next call.
func (l *Layer) AbsorbCopy(key []byte, writes *Change) {
	c := l.begin(key, writes)
	for f := range writes.Fields.All() {
		if old, _ := c.Fields.Get(f.Name); !l.shares && len(f.Value) > 0 && len(old.Value) == len(f.Value) {
			copy(old.Value, f.Value)
		} else {
			l.bytes += c.Fields.Put(Field{Name: f.Name, Value: bytes.Clone(f.Value)})
		}
	}
}

// begin returns the key's change, with all of writes in it but their fields.
func (l *Layer) begin(key []byte, writes *Change) *Change {
	c, made := l.ensure(key)
	if made {
		l.bytes += changeOverhead + len(key)
	}
	if made && l.order != nil {
		l.order.add(c)
		l.bytes += orderOverhead
	}
	if l.gaps != nil {
		l.gaps.occupy(c, writes)
	}
	if writes.Cleared {
		for f := range c.Fields.All() {
			l.bytes -= f.Size()
		}
		c.Fields.Reset()
		c.Cleared = true
	}
	c.Revision = writes.Revision
	return c
}
