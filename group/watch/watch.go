package watch

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/probe"
)

// About the memory that each part of a table takes, apart from its strings. A watch's includes its parcel.
const (
	watchOverhead = 640
	classOverhead = 256
	lineOverhead  = 384
	spanOverhead  = 128
)

// ID names a watch. The client draws the token at random, so that it can cancel the watch later.
type ID struct {
	Key   string
	Token uint64
}

// Watch is one waiting call. Caller is whatever the table's owner needs in order to answer it.
type Watch[Caller any] struct {
	// Call has only its key if the client did not say what waits. Any write to the key then wakes the watch.
	probe.Call
	Token uint64
	// IdempotencyKey is the call's, if it has one. The watch is woken when another call gets a result under it.
	IdempotencyKey string
	// End is the time at which the call is answered even if nothing has changed.
	End    base.Time
	Caller Caller

	class       *class[Caller]
	place, twin link[*Watch[Caller]]
	end         alarm[*Watch[Caller]]
}

// Bytes is about the memory that the watch takes while it is held.
func (w *Watch[Caller]) Bytes() int {
	return watchOverhead + 2*(len(w.Key)+len(w.Operation)+len(w.Argument)+len(w.IdempotencyKey))
}

// Table is the watches of one shard. The zero value is empty, and an empty table allocates nothing,
// since a node may have thousands.
type Table[Caller any] struct {
	held *held[Caller]
	// released has the keys whose last watch may have left since TakeReleased was called.
	released []string
	// growth is the memory that the table has gained since TakeGrowth was called.
	growth int
}

// held is the contents of a table that is not empty.
type held[Caller any] struct {
	watches map[ID]*Watch[Caller]
	classes map[probe.Call]*class[Caller]
	lines   map[string]*line[Caller]
	// ready is the lines that have a class to probe.
	ready list[*line[Caller]]

	ends   schedule[*Watch[Caller]]
	dues   schedule[*class[Caller]]
	pauses schedule[*line[Caller]]
}

// Add holds a watch. The table must not hold one with the same ID.
//
// due is the time until which the call is known to wait, as its key stands. It is zero if the key has changed
// since the handler ran.
func (t *Table[Caller]) Add(w *Watch[Caller], due base.Time) {
	if t.held == nil {
		t.held = &held[Caller]{
			watches: map[ID]*Watch[Caller]{}, classes: map[probe.Call]*class[Caller]{}, lines: map[string]*line[Caller]{},
		}
	}
	c := t.held.classes[w.Call]
	switch {
	case c == nil:
		c = t.addClass(w.Call, due)
	case c.due.at == 0: // The class is in doubt already, or cannot be probed.
	case due == 0:
		t.doubt(c)
	case due < c.due.at:
		t.held.dues.set(&c.due, due)
	}
	w.class, w.place.value, w.twin.value, w.end.value = c, w, w, w
	c.watches.pushBack(&w.place)
	if w.IdempotencyKey != "" {
		c.line.twins.add(w.IdempotencyKey, &w.twin)
	}
	t.held.watches[ID{w.Key, w.Token}] = w
	t.held.ends.set(&w.end, w.End)
	t.growth += w.Bytes()
}

// remove takes a watch out of the table, and with it whatever was there for that watch alone.
func (t *Table[Caller]) remove(w *Watch[Caller]) *Watch[Caller] {
	c := w.class
	w.place.leave()
	if w.IdempotencyKey != "" {
		c.line.twins.remove(w.IdempotencyKey, &w.twin)
	}
	delete(t.held.watches, ID{w.Key, w.Token})
	t.held.ends.set(&w.end, 0)
	t.growth -= w.Bytes()
	if c.watches.empty() {
		t.removeClass(c)
	}
	if len(t.held.watches) == 0 {
		t.held = nil
	}
	return w
}

// Cancel removes the watch with that ID. It returns none if the table does not hold it.
func (t *Table[Caller]) Cancel(id ID) []*Watch[Caller] {
	if t.held == nil || t.held.watches[id] == nil {
		return nil
	}
	return []*Watch[Caller]{t.remove(t.held.watches[id])}
}

// Clear removes every watch.
func (t *Table[Caller]) Clear() (removed []*Watch[Caller]) {
	for t.held != nil {
		removed = append(removed, t.remove(t.held.ends.first()))
	}
	return removed
}

// Alarm returns the earliest time at which the table needs Ring, or zero if there is none.
func (t *Table[Caller]) Alarm() (at base.Time) {
	if t.held == nil {
		return 0
	}
	at = t.held.ends.next()
	return min(at, cmp.Or(t.held.dues.next(), at), cmp.Or(t.held.pauses.next(), at))
}

// Ring does what is due by now. It removes the watches that have ended, earliest first.
func (t *Table[Caller]) Ring(now base.Time) (ended []*Watch[Caller]) {
	for t.held != nil && t.held.ends.due(now) {
		ended = append(ended, t.remove(t.held.ends.first()))
	}
	for t.held != nil && t.held.dues.due(now) {
		t.doubt(t.held.dues.first())
	}
	for t.held != nil && t.held.pauses.due(now) {
		t.losePatience(t.held.pauses.first(), now)
	}
	return ended
}

// Release notes that a key may be watched for nobody, as after a watch that was never added.
func (t *Table[Caller]) Release(key string) { t.released = append(t.released, key) }

// TakeReleased returns the keys that have lost their last watch since it was last called.
func (t *Table[Caller]) TakeReleased() []string {
	keys := slices.DeleteFunc(t.released, func(key string) bool { return t.line(key) != nil })
	t.released = nil
	return keys
}

// TakeGrowth returns by about how many bytes the table has grown since it was last called.
func (t *Table[Caller]) TakeGrowth() (bytes int) {
	bytes, t.growth = t.growth, 0
	return bytes
}
