package apply

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// change is what has been done to one key in one layer, on top of the layers beneath it and the state DB. It is
// sized to fill exactly two cache lines.
type change struct {
	key string
	// revision is zero if the key is left with no fields.
	revision base.Revision
	fields   fields
	// inline backs fields, and shortKey backs key, so that most changes take one allocation.
	inline   [1]field
	shortKey [30]byte
	// cleared hides all of the key's fields in the levels beneath.
	cleared bool
	// revisionRead is used only in the read cache, which may know a key's fields without knowing its revision.
	revisionRead bool
}

// changeOverhead estimates the memory that a change and its slot in the table take.
const changeOverhead = 128

// layer is a write-back layer: it holds the changes to a shard's keys and key records between two checkpoints.
type layer struct {
	keys       table
	keyRecords map[keyRecordID]keyRecord
	bytes      int
}

// keyRecordID names one of a key's records, such as a timer.
type keyRecordID struct {
	kind      *wire.KeyRecordKind
	key, name string
}

// keyRecord holds a key record's time and value. The zero value means that the record is deleted.
type keyRecord struct {
	time  base.Time
	value []byte
}

func (l *layer) putKeyRecord(id keyRecordID, a keyRecord) {
	if l.keyRecords == nil {
		l.keyRecords = map[keyRecordID]keyRecord{}
	}
	if old, found := l.keyRecords[id]; found {
		l.bytes -= len(old.value)
	} else {
		l.bytes += changeOverhead + len(id.key) + len(id.name)
	}
	l.keyRecords[id] = a
	l.bytes += len(a.value)
}

// absorb adds a finished command's writes.
func (l *layer) absorb(key []byte, writes *change) {
	c, made := l.keys.ensure(key)
	if made {
		l.bytes += changeOverhead + len(key)
	}
	if writes.cleared {
		for f := range c.fields.all() {
			l.bytes -= f.size()
		}
		c.fields.reset()
		c.cleared = true
	}
	for f := range writes.fields.all() {
		l.bytes += c.fields.put(f)
	}
	c.revision = writes.revision
}
