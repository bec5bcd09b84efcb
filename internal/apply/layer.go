package apply

import (
	"unsafe"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/statedb"
)

// change is what has been done to one key since the level beneath it.
type change struct {
	// revision is zero if the key is left with no fields.
	revision base.Revision
	// cleared hides all of the key's fields in the levels beneath.
	cleared bool
	fields  fields
	// inline backs fields, so that a key with one field takes one allocation.
	inline [1]field
	// shortKey backs the key in the layer's map, if it fits. Finding the key then brings the change
	// into the processor's cache.
	shortKey [40]byte
}

// begin readies a new change, and returns its key as a map is to hold it.
func (c *change) begin(key []byte) string {
	c.fields.few = c.inline[:0]
	if len(key) > len(c.shortKey) {
		return string(key)
	}
	return unsafe.String(&c.shortKey[0], copy(c.shortKey[:], key))
}

// changeOverhead stands for a change and its place in the map.
const changeOverhead = 128

// layer is the changes to a shard's keys since a checkpoint.
type layer struct {
	keys    map[string]*change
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
	c := l.keys[string(key)]
	if c == nil {
		if l.keys == nil {
			l.keys = map[string]*change{}
		}
		c = &change{}
		l.keys[c.begin(key)] = c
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
