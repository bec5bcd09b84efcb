// Package watch holds the calls that wait for a key to change. It knows nothing of Raft or of shards.
//
// A watch leaves its Table exactly once: when its key changes, when its time is up, when it is
// cancelled, or when the whole table is emptied. Whichever method removes it returns it, and the
// caller then owes it an answer.
package watch

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/google/btree"

	"github.com/shardd/shardd/internal/base"
)

// ID names a watch. The client draws the token at random, so that it can cancel the watch later.
type ID struct {
	Key   string
	Token uint64
}

// Watch is one waiting call. Caller is whatever the table's owner needs in order to answer it.
type Watch[Caller any] struct {
	ID
	// End is the time at which the call is answered even if the key has not changed.
	End    base.Time
	Caller Caller
}

func compareIDs(a, b ID) int {
	return cmp.Or(strings.Compare(a.Key, b.Key), cmp.Compare(a.Token, b.Token))
}

// Table is the watches of one shard. The zero value is empty, and an empty table allocates nothing,
// since a node may have thousands.
type Table[Caller any] struct {
	byID, byEnd *btree.BTreeG[*Watch[Caller]]
	// released has the keys whose last watch may have left since TakeReleased was called.
	released []string
}

// Add holds a watch. The table must not hold one with the same ID.
func (t *Table[Caller]) Add(w *Watch[Caller]) {
	if t.byID == nil {
		const degree = 8
		t.byID = btree.NewG(degree, func(a, b *Watch[Caller]) bool { return compareIDs(a.ID, b.ID) < 0 })
		t.byEnd = btree.NewG(degree, func(a, b *Watch[Caller]) bool {
			return cmp.Or(cmp.Compare(a.End, b.End), compareIDs(a.ID, b.ID)) < 0
		})
	}
	t.byID.ReplaceOrInsert(w)
	t.byEnd.ReplaceOrInsert(w)
}

// Cancel removes the watch with that ID. It returns none if the table does not hold it.
func (t *Table[Caller]) Cancel(id ID) []*Watch[Caller] {
	return t.removeWhile(func() *Watch[Caller] {
		w, _ := t.byID.Get(&Watch[Caller]{ID: id})
		return w
	})
}

// Changed removes the watches of a key that has been written.
func (t *Table[Caller]) Changed(key string) []*Watch[Caller] {
	return t.removeWhile(func() *Watch[Caller] { return t.first(key) })
}

// Expire removes the watches that end by now, earliest first.
func (t *Table[Caller]) Expire(now base.Time) []*Watch[Caller] {
	return t.removeWhile(func() *Watch[Caller] {
		if w, _ := t.byEnd.Min(); w.End <= now {
			return w
		}
		return nil
	})
}

// Clear removes every watch.
func (t *Table[Caller]) Clear() []*Watch[Caller] { return t.Expire(math.MaxInt64) }

// NextEnd returns the earliest time at which a watch ends, or zero if there is none.
func (t *Table[Caller]) NextEnd() base.Time {
	if t.byEnd == nil {
		return 0
	}
	w, _ := t.byEnd.Min()
	return w.End
}

// Release notes that a key may be watched for nobody, as after a watch that was never added.
func (t *Table[Caller]) Release(key string) { t.released = append(t.released, key) }

// TakeReleased returns the keys that have lost their last watch since it was last called.
func (t *Table[Caller]) TakeReleased() []string {
	keys := slices.DeleteFunc(t.released, func(key string) bool { return t.byID != nil && t.first(key) != nil })
	t.released = nil
	return keys
}

// first returns one of a key's watches, or nil. The table must not be empty.
func (t *Table[Caller]) first(key string) (first *Watch[Caller]) {
	t.byID.AscendGreaterOrEqual(&Watch[Caller]{ID: ID{Key: key}}, func(w *Watch[Caller]) bool {
		if w.Key == key {
			first = w
		}
		return false
	})
	return first
}

// removeWhile removes what next returns, until that is nil or the table is empty.
func (t *Table[Caller]) removeWhile(next func() *Watch[Caller]) (removed []*Watch[Caller]) {
	for t.byID != nil {
		w := next()
		if w == nil {
			break
		}
		t.byID.Delete(w)
		t.byEnd.Delete(w)
		if t.byID.Len() == 0 {
			t.byID, t.byEnd = nil, nil
		}
		t.Release(w.Key)
		removed = append(removed, w)
	}
	return removed
}
