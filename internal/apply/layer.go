package apply

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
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
	keys    table
	annexes map[annexID]annex
	bytes   int
}

// annexID names one of a key's timers or memos.
type annexID struct {
	kind      statedb.AnnexKind
	key, name string
}

// annex is the rest of a statedb.Annex. The zero value deletes it.
type annex struct {
	time  base.Time
	value []byte
}

func (l *layer) annex(id annexID, a annex) {
	if l.annexes == nil {
		l.annexes = map[annexID]annex{}
	}
	if old, found := l.annexes[id]; found {
		l.bytes -= len(old.value)
	} else {
		l.bytes += changeOverhead + len(id.key) + len(id.name)
	}
	l.annexes[id] = a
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
