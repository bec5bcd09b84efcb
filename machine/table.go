package machine

import (
	"fmt"
	"iter"
)

// Table is an ordered map inside every key of a machine. Each row is stored by itself, so an access
// costs the same however large the table is. Strings sort by their bytes and integers by value.
//
// A command may change a table while it walks it, and sees its changes ahead of where it stands.
type Table[K TableKey, V any] struct {
	cell       cell[V]
	start, end string // every row's stored name begins with start, and is below end
}

// NewTable registers a table. The name is stored with each row, so a short one saves space. It
// panics if the name is bad or belongs to another Value or Table, or if V cannot be encoded.
func NewTable[K TableKey, V any](m *Machine, name string) *Table[K, V] {
	rows := newCell[V](m, "table", name, erasedKey[K](), describeTable[K, V])
	return &Table[K, V]{cell: rows, start: name + "\x00", end: name + "\x01"}
}

// Get returns the row at key, or V's zero value if there is none.
func (t *Table[K, V]) Get(r Reader, key K) V {
	value, _ := t.Lookup(r, key)
	return value
}

// Lookup returns the row at key, and whether there is one.
func (t *Table[K, V]) Lookup(r Reader, key K) (V, bool) { return t.cell.lookup(r, t.row(key)) }

// Set stores a copy of value at key. Like [Value.Set], it keeps the stored members that V lacks.
func (t *Table[K, V]) Set(tx *Tx, key K, value V) { t.cell.set(tx, t.row(key), value) }

// Delete removes the row at key, if there is one.
func (t *Table[K, V]) Delete(tx *Tx, key K) { t.cell.delete(tx, t.row(key)) }

// Ascend yields all rows, lowest key first.
func (t *Table[K, V]) Ascend(r Reader) iter.Seq2[K, V] { return t.walk(r, t.start, t.end, false) }

// Descend yields all rows, highest key first.
func (t *Table[K, V]) Descend(r Reader) iter.Seq2[K, V] { return t.walk(r, t.start, t.end, true) }

// AscendFrom yields the rows with key >= first, lowest first.
func (t *Table[K, V]) AscendFrom(r Reader, first K) iter.Seq2[K, V] {
	return t.walk(r, t.row(first), t.end, false)
}

// DescendFrom yields the rows with key <= first, highest first.
func (t *Table[K, V]) DescendFrom(r Reader, first K) iter.Seq2[K, V] {
	return t.walk(r, t.start, t.row(first)+"\x00", true)
}

// AscendRange yields the rows with low <= key < high, lowest first.
func (t *Table[K, V]) AscendRange(r Reader, low, high K) iter.Seq2[K, V] {
	return t.walk(r, t.row(low), t.row(high), false)
}

// DescendRange yields the rows with low <= key < high, highest first.
func (t *Table[K, V]) DescendRange(r Reader, low, high K) iter.Seq2[K, V] {
	return t.walk(r, t.row(low), t.row(high), true)
}

func (t *Table[K, V]) row(key K) string { return joinKey(t.start, key) }

func (t *Table[K, V]) walk(r Reader, from, to string, descending bool) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		view := r.reader()
		store := view.openFor(&t.cell.field)
		if from >= to {
			return
		}
		for stored, data := range store.Range(from, to, descending) {
			key, ok := parseKey[K](stored[len(t.start):])
			if !ok {
				panic(fmt.Sprintf("machine: key %q of table %q does not decode as %T (has its type changed?)",
					stored[len(t.start):], t.cell.name, key))
			}
			if !yield(key, t.cell.decode(view, stored, data)) {
				return
			}
			view.open() // iter.Pull can resume a walk after its handler has returned
		}
	}
}
