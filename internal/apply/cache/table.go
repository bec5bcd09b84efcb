package cache

import (
	"hash/maphash"
	"iter"
	"slices"
	"unsafe"
)

// table is a hash table from a key to its change. It stands in for a Go map because most of what a call costs is
// waiting for memory, and a map cannot be made to fetch many keys at once as Lookahead does.
//
// It probes linearly and is at most half full. Keys are never removed. The zero value is empty.
type table struct {
	slots []slot
	count int
	// spare holds the changes that reset has emptied.
	spare []*Change
}

type slot struct {
	hash   keyHash
	change *Change
}

type keyHash uint64

// tableSeed keeps callers from choosing keys that collide. It differs among replicas, but affects nothing except
// the order in which All yields changes.
var tableSeed = maphash.MakeSeed()

func hashKey(key []byte) keyHash { return keyHash(maphash.Bytes(tableSeed, key)) }

func (t *table) home(hash keyHash) int { return int(hash) & (len(t.slots) - 1) }

// probe returns the first slot from i on that is empty or has hash.
func (t *table) probe(i int, hash keyHash) int {
	for mask := len(t.slots) - 1; ; i++ {
		if s := &t.slots[i&mask]; s.hash == hash || s.change == nil {
			return i & mask
		}
	}
}

// place returns key's slot, or the empty one where it would go.
func (t *table) place(hash keyHash, key []byte) *slot {
	for i := t.home(hash); ; i++ {
		i = t.probe(i, hash)
		if s := &t.slots[i]; s.change == nil || s.change.Key == string(key) {
			return s
		}
	}
}

// Find returns key's change, or nil if it has none.
func (t *table) Find(key []byte) *Change {
	if t.count == 0 {
		return nil
	}
	return t.place(hashKey(key), key).change
}

// ensure returns key's change, and whether it had to make it.
func (t *table) ensure(key []byte) (_ *Change, made bool) {
	if 2*t.count >= len(t.slots) {
		t.grow()
	}
	hash := hashKey(key)
	s := t.place(hash, key)
	if s.change != nil {
		return s.change, false
	}
	var c *Change
	if last := len(t.spare) - 1; last >= 0 {
		c, t.spare = t.spare[last], t.spare[:last]
	} else {
		c = new(Change)
	}
	c.Fields.few = c.inline[:0]
	if len(key) > len(c.shortKey) {
		c.Key = string(key)
	} else {
		c.Key = unsafe.String(&c.shortKey[0], copy(c.shortKey[:], key))
	}
	*s = slot{hash, c}
	t.count++
	return c, true
}

// Len returns how many keys have a change.
func (t *table) Len() int { return t.count }

// reset empties the table, and keeps its memory. Slots far beyond what it held would only slow the next reset down.
func (t *table) reset() {
	const minKeptSlots, slack = 64, 16
	for i, s := range t.slots {
		if s.change != nil {
			*s.change, t.slots[i] = Change{}, slot{}
			t.spare = append(t.spare, s.change)
		}
	}
	if len(t.slots) > max(minKeptSlots, slack*t.count) {
		t.slots = nil
	}
	t.count = 0
}

func (t *table) grow() {
	const minSlots = 4
	old := t.slots
	t.slots = make([]slot, max(2*len(old), minSlots))
	for _, s := range old {
		if s.change != nil {
			i := t.home(s.hash)
			for t.slots[i].change != nil {
				i = (i + 1) & (len(t.slots) - 1)
			}
			t.slots[i] = s
		}
	}
}

// All yields the changes in no fixed order.
func (t *table) All() iter.Seq[*Change] {
	return func(yield func(*Change) bool) {
		for slots := range slices.Chunk(t.slots, 2*fetchedTogether) {
			fetchChanges(slots)
			for _, s := range slots {
				if s.change != nil && !yield(s.change) {
					return
				}
			}
		}
	}
}
