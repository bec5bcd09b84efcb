package cache

import (
	"strings"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/base"
)

// A deleted row leaves a marker behind, first in a layer and then in the state DB. A queue's next pop would step
// over the markers of all the earlier ones. So a walk that has passed many remembers the range as a gap, and later
// walks leap over it. A write into a gap cuts it in two.

// gap is a range of names in which none exists: from from up to, but not including, to. An empty to is no bound.
type gap struct{ from, to string }

// gapOverhead and gapSetOverhead estimate the memory that a gap takes beyond its names, and a set beyond its gaps.
const (
	gapOverhead    = 64
	gapSetOverhead = 512
)

func (g gap) size() int { return gapOverhead + len(g.from) + len(g.to) }

// gapSet holds gaps that neither overlap nor touch. The zero value is empty.
type gapSet struct {
	tree  *btree.BTreeG[gap]
	bytes int
}

// atOrBefore returns the last gap that starts no later than name.
func (s *gapSet) atOrBefore(name string) (last gap, found bool) {
	s.tree.DescendLessOrEqual(gap{from: name}, func(g gap) bool {
		last, found = g, true
		return false
	})
	return last, found
}

// atOrAfter returns the first gap that starts no earlier than name.
func (s *gapSet) atOrAfter(name string) (first gap, found bool) {
	s.tree.AscendGreaterOrEqual(gap{from: name}, func(g gap) bool {
		first, found = g, true
		return false
	})
	return first, found
}

// first returns the gap that a walk of w meets first.
func (s *gapSet) first(w Window) (g gap, found bool) {
	switch {
	case s.tree == nil:
	case !w.Descending:
		g, found = s.atOrBefore(w.From)
		if !found || !below(w.From, g.to) {
			g, found = s.atOrAfter(w.From)
		}
	case w.To == "":
		g, found = s.tree.Max()
	default:
		s.tree.DescendLessOrEqual(gap{from: w.To}, func(before gap) bool {
			g, found = before, true
			return before.from == w.To
		})
	}
	return g, found && below(g.from, w.To) && below(w.From, g.to)
}

// add notes that g holds no name, and joins it with the gaps that it touches.
func (s *gapSet) add(g gap) {
	if s.tree == nil {
		const degree = 16
		s.tree = btree.NewG(degree, func(a, b gap) bool { return a.from < b.from })
	}
	if before, found := s.atOrBefore(g.from); found && (before.to == "" || before.to >= g.from) {
		if before.to == "" || g.to != "" && g.to <= before.to {
			return
		}
		g.from = before.from
	}
	for {
		next, found := s.atOrAfter(g.from)
		if !found || g.to != "" && next.from > g.to {
			break
		}
		s.remove(next)
		if g.to != "" && below(g.to, next.to) {
			g.to = next.to
		}
	}
	s.insert(g)
}

// occupy notes that name exists.
func (s *gapSet) occupy(name string) {
	if s.tree == nil {
		return
	}
	g, found := s.atOrBefore(name)
	if !found || !below(name, g.to) {
		return
	}
	s.remove(g)
	if g.from < name {
		s.insert(gap{g.from, name})
	}
	if next := name + "\x00"; below(next, g.to) {
		s.insert(gap{next, g.to})
	}
}

// insert copies the names, which may be parts of something large that the gap would keep alive.
func (s *gapSet) insert(g gap) {
	s.tree.ReplaceOrInsert(gap{strings.Clone(g.from), strings.Clone(g.to)})
	s.bytes += g.size()
}

func (s *gapSet) remove(g gap) {
	s.tree.Delete(g)
	s.bytes -= g.size()
}

// maxGapBytes bounds a shard's gaps. Past it they are all dropped, and walks find again those that still matter.
const maxGapBytes = 4 << 20

// shardGaps holds the gaps of a shard's applied state: its write-back layers and the state DB, taken together. A
// checkpoint only moves data between those, so the gaps outlast it.
type shardGaps struct {
	// fields has the gaps among the fields of each key that has any. keys has those among positions in space.
	fields map[string]*appliedGaps
	keys   *appliedGaps
	space  base.Space
	bytes  int
	// steps counts the work of the shard's walks, for tests that must not measure time.
	steps int
}

// appliedGaps is the gaps among one key's fields, or among a shard's keys.
type appliedGaps struct {
	gapSet
	// littered is set once the state DB has taken many steps to find the next name here.
	littered bool
}

// occupy notes the writes that are about to be added to c.
func (s *shardGaps) occupy(c, writes *Change) {
	if s.keys != nil && c.Revision == 0 && writes.Revision != 0 {
		s.change(s.keys, func() { s.keys.occupy(string(s.space.Position(c.Key))) })
	}
	if gaps := s.fields[c.Key]; gaps != nil {
		s.change(gaps, func() {
			for f := range writes.Fields.All() {
				if f.Value != nil {
					gaps.occupy(f.Name)
				}
			}
		})
	}
}

// change counts what edit does to the size of gaps, and keeps the shard within its bound.
func (s *shardGaps) change(gaps *appliedGaps, edit func()) {
	before := gaps.bytes
	edit()
	s.bytes += gaps.bytes - before
	if s.bytes > maxGapBytes {
		s.drop()
	}
}

func (s *shardGaps) drop() { s.fields, s.keys, s.bytes = nil, nil, 0 }

// GapBytes is about the memory that DropGaps would free. Bytes does not count it, since a checkpoint frees none.
func (l *Layer) GapBytes() int {
	if l.gaps == nil {
		return 0
	}
	return l.gaps.bytes
}

// DropGaps forgets the shard's gaps. That is needed whenever its data changes other than through Absorb.
func (l *Layer) DropGaps() {
	if l.gaps != nil {
		l.gaps.drop()
	}
}

// Steps returns how many writes, gaps and stored records the shard's walks have looked at.
func (l *Layer) Steps() int { return l.shardGaps().steps }

func (l *Layer) shardGaps() *shardGaps {
	if l.gaps == nil {
		l.gaps = new(shardGaps)
	}
	return l.gaps
}
