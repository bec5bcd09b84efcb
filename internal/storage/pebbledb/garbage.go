package pebbledb

import (
	"bytes"
	"slices"
)

const (
	// heapBytes is about how many dead bytes one heap stands for, until there are too many heaps.
	heapBytes = 64 << 10
	// maxHeaps bounds the heaps that a DB remembers. Past it, neighbours are joined.
	maxHeaps = 1 << 14
)

// Garbage says roughly where a DB holds records that have been deleted one by one. Pebble frees their space only
// when a compaction happens to pass, and an idle DB has none. The zero value is empty.
type Garbage struct {
	heaps []heap
	bytes uint64
}

// heap is dead bytes, before compression, that lie at key or near it.
type heap struct {
	key   []byte
	bytes uint64
}

// Add notes that a record of that many bytes, at key, is dead. It copies key.
func (g *Garbage) Add(key []byte, size uint64) {
	g.bytes += size
	if last := len(g.heaps) - 1; last >= 0 && g.heaps[last].bytes+size <= heapBytes {
		g.heaps[last].bytes += size
		return
	}
	g.heaps = append(g.heaps, heap{bytes.Clone(key), size})
}

func (g *Garbage) absorb(more Garbage) {
	g.heaps, g.bytes = append(g.heaps, more.heaps...), g.bytes+more.bytes
	for len(g.heaps) > maxHeaps {
		g.sort()
		joined := g.heaps[:0]
		for pair := range slices.Chunk(g.heaps, 2) {
			h := pair[0]
			if len(pair) == 2 {
				h.bytes += pair[1].bytes
			}
			joined = append(joined, h)
		}
		clear(g.heaps[len(joined):])
		g.heaps = joined
	}
}

func (g *Garbage) sort() {
	slices.SortFunc(g.heaps, func(a, b heap) int { return bytes.Compare(a.key, b.key) })
}

// within returns the part of g that lies in keys. g must be sorted.
func (g *Garbage) within(keys keyRange) Garbage {
	place := func(key []byte) int {
		i, _ := slices.BinarySearchFunc(g.heaps, key, func(h heap, key []byte) int { return bytes.Compare(h.key, key) })
		return i
	}
	part := Garbage{heaps: slices.Clip(g.heaps[place(keys.lower):place(keys.upper)])}
	for _, h := range part.heaps {
		part.bytes += h.bytes
	}
	return part
}
