package apply

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// change is what has been done to one key since the level beneath it. It fills two cache lines.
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

// changeOverhead stands for a change and its place in the table.
const changeOverhead = 128

// layer is the changes to a shard's keys since a checkpoint.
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

// keyRecord is the rest of a statedb.KeyRecord. The zero value deletes it.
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
