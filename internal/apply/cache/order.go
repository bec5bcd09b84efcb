package cache

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/base"
)

const (
	// maxRun is the most keys that are sorted together, and so the most that an insertion moves.
	maxRun = 64
	// orderOverhead estimates the memory that a key takes in an order.
	orderOverhead = 32
	// maxUnscanned is for how many checkpoints after its last scan a shard goes on ordering its keys as they are
	// written. After that its writes are as cheap as if it had never been scanned.
	maxUnscanned = 3
)

// rank is a position in a form that compares quickly: its first eight bytes as a number, and then the key.
type rank struct {
	prefix uint64
	key    string
}

func (a rank) compare(b rank) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return strings.Compare(a.key, b.key)
}

func prefixOf[Bytes string | []byte](position Bytes) uint64 {
	var prefix [8]byte
	copy(prefix[:], position)
	return binary.BigEndian.Uint64(prefix[:])
}

// ranked is a change with its rank's prefix. That settles most comparisons, with no need to fetch the change.
type ranked struct {
	prefix uint64
	*Change
}

func (a ranked) rank() rank { return rank{a.prefix, a.Key} }

func (a ranked) compare(b ranked) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return strings.Compare(a.Key, b.Key)
}

func (a ranked) compareRank(b rank) int {
	if a.prefix != b.prefix {
		return cmp.Compare(a.prefix, b.prefix)
	}
	return strings.Compare(a.Key, b.key)
}

// ranked returns the layer's changes in no fixed order.
func (l *Layer) ranked(space base.Space) []ranked {
	ranks := make([]ranked, 0, l.count)
	var position []byte
	for c := range l.All() {
		position = space.AppendPosition(position[:0], []byte(c.Key))
		ranks = append(ranks, ranked{prefixOf(position), c})
	}
	return ranks
}

// order finds a layer's keys by position, for scans. The first scan makes it, as one unsorted run of all the keys.
// A run is divided and sorted only once something needs a place in it, so that scan pays for a few passes over the
// layer and not for sorting it. From then on each new key is put in its place as it is written.
type order struct {
	space base.Space
	runs  *btree.BTreeG[*run]
	// unscanned counts the checkpoints since the shard's last scan.
	unscanned int
	steps     *int
	// probe and position are scratch space.
	probe    run
	position []byte
}

// run holds the keys from start up to the next run's start. Only the first run may be empty.
type run struct {
	start  rank
	keys   []ranked
	sorted bool
}

func newOrder(space base.Space, keys []ranked, steps *int) *order {
	const degree = 16
	runs := btree.NewG(degree, func(a, b *run) bool { return a.start.compare(b.start) < 0 })
	runs.ReplaceOrInsert(&run{keys: keys})
	*steps += len(keys)
	return &order{space: space, runs: runs, steps: steps}
}

// ordered returns the layer's order for a scan, and makes it if need be.
func (l *Layer) ordered(space base.Space, steps *int) *order {
	if l.order == nil {
		l.order = newOrder(space, l.ranked(space), steps)
		l.bytes += l.count * orderOverhead
	}
	l.order.unscanned = 0
	return l.order
}

// successor returns the order that the next layer starts with, which may be nil.
func (o *order) successor() *order {
	if o == nil || o.unscanned == maxUnscanned {
		return nil
	}
	next := newOrder(o.space, nil, o.steps)
	next.unscanned = o.unscanned + 1
	return next
}

// add takes a change that is new to the layer.
func (o *order) add(c *Change) {
	o.position = o.space.AppendPosition(o.position[:0], []byte(c.Key))
	added := ranked{prefixOf(o.position), c}
	r, i := o.find(added.rank())
	r.keys = slices.Insert(r.keys, i, added)
}

// first returns the first key of an ascending window, as a write whose name is the key's position.
func (o *order) first(w Window) (Field, bool) {
	from := rank{prefixOf(w.From), w.From}
	if o.space.Hashed {
		from.key = w.From[min(len(w.From), base.HashBytes):]
	}
	r, i := o.find(from)
	if i == len(r.keys) {
		next := o.after(r)
		if next == nil {
			return Field{}, false
		}
		r, i = o.find(next.start)
	}
	c := r.keys[i].Change
	f := Field{Name: string(o.space.Position(c.Key))}
	if c.Revision != 0 {
		f.Value = []byte{}
	}
	return f, w.Contains(f.Name)
}

// find returns the run in which at belongs, now short and sorted, and the index of its first key that is not below at.
func (o *order) find(at rank) (r *run, index int) {
	o.probe.start = at
	o.runs.DescendLessOrEqual(&o.probe, func(last *run) bool {
		r = last
		return false
	})
	for len(r.keys) > maxRun {
		if upper := o.divide(r); upper.start.compare(at) <= 0 {
			r = upper
		}
	}
	if !r.sorted {
		slices.SortFunc(r.keys, ranked.compare)
		r.sorted = true
	}
	index, _ = slices.BinarySearchFunc(r.keys, at, ranked.compareRank)
	return r, index
}

func (o *order) after(r *run) (next *run) {
	o.runs.AscendGreaterOrEqual(r, func(other *run) bool {
		if other != r {
			next = other
		}
		return next == nil
	})
	return next
}

// divide moves about half of r's keys to a new run after it, and returns that.
func (o *order) divide(r *run) *run {
	keys := r.keys
	candidates := [...]ranked{keys[0], keys[len(keys)/2], keys[len(keys)-1]}
	slices.SortFunc(candidates[:], ranked.compare)
	pivot, lower := candidates[1], 0
	for i, key := range keys {
		if key.compare(pivot) < 0 {
			keys[i], keys[lower] = keys[lower], key
			lower++
		}
	}
	*o.steps += len(keys)
	upper := &run{start: pivot.rank(), keys: keys[lower:], sorted: r.sorted}
	r.keys = keys[:lower:lower]
	o.runs.ReplaceOrInsert(upper)
	return upper
}
