package pebbledb

import (
	"bytes"
	"slices"
)

const (
	// pileBytes is about how many dead bytes one pile stands for, until there are too many piles.
	pileBytes = 64 << 10
	// maxPiles bounds the piles that a DB remembers. Past it, neighbours are joined.
	maxPiles = 1 << 14
)

// Garbage says roughly where a DB holds records that have been deleted one by one. Pebble frees their space only
// when a compaction happens to pass, and an idle DB has none. The zero value is empty.
type Garbage struct {
	piles []pile
	bytes uint64
}

// pile is dead bytes, before compression, that lie at key or near it.
type pile struct {
	key   []byte
	bytes uint64
}

// Add notes that a record of that many bytes, at key, is dead. It copies key.
func (g *Garbage) Add(key []byte, size uint64) {
	g.bytes += size
	if last := len(g.piles) - 1; last >= 0 && g.piles[last].bytes+size <= pileBytes {
		g.piles[last].bytes += size
		return
	}
	g.piles = append(g.piles, pile{bytes.Clone(key), size})
}

func (g *Garbage) absorb(more Garbage) {
	g.piles, g.bytes = append(g.piles, more.piles...), g.bytes+more.bytes
	for len(g.piles) > maxPiles {
		g.sort()
		joined := g.piles[:0]
		for pair := range slices.Chunk(g.piles, 2) {
			h := pair[0]
			if len(pair) == 2 {
				h.bytes += pair[1].bytes
			}
			joined = append(joined, h)
		}
		clear(g.piles[len(joined):])
		g.piles = joined
	}
}

func (g *Garbage) sort() {
	slices.SortFunc(g.piles, func(a, b pile) int { return bytes.Compare(a.key, b.key) })
}

// within returns the part of g that lies in keys. g must be sorted.
func (g *Garbage) within(keys keyRange) Garbage {
	place := func(key []byte) int {
		i, _ := slices.BinarySearchFunc(g.piles, key, func(h pile, key []byte) int { return bytes.Compare(h.key, key) })
		return i
	}
	part := Garbage{piles: slices.Clip(g.piles[place(keys.lower):place(keys.upper)])}
	for _, h := range part.piles {
		part.bytes += h.bytes
	}
	return part
}
