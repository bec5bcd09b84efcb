package machine

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"
)

// Feed gives the changes of a space that keeps them. A client's Space is one.
type Feed interface {
	// Changes yields every change once, in order for its key. Those of different keys, even in one transaction, come in
	// no set order. The first batch has no changes, and comes as soon as the start is fixed. An error is the last thing
	// that it yields.
	Changes(ctx context.Context, req ChangesRequest) iter.Seq2[Batch, error]
}

// ChangesRequest says which changes are wanted.
type ChangesRequest struct {
	// Keys are those whose changes are wanted: all, a [Prefix] or [OnlyKey].
	Keys Keys
	// From must be set. A cursor is good only for the Keys that it was made for.
	From Cursor
	// Follow makes the feed wait for further changes. Without it, the feed ends once it has given all that was
	// acknowledged before it began.
	Follow bool
}

// OnlyKey returns the range that holds that key alone.
func OnlyKey(key string) Keys { return Keys{Start: key, End: key + "\x00"} }

// Cursor is a place in a space's changes. It is plain text, which any process can resume from, whatever has become of
// the space's shards.
type Cursor string

// These are the places from which a new reader can start.
const (
	// FromNow gives the changes that follow the first batch.
	FromNow Cursor = "now"
	// FromOldest gives all that are kept.
	FromOldest Cursor = "oldest"
	// FromSnapshot gives each key as it is, and then its changes, with no gap and no repeat.
	FromSnapshot Cursor = "snapshot"
)

// A feed fails with one of these, and never skips a change. After the last two, start again from a snapshot.
var (
	// ErrChangesNotKept means that the space keeps no changes.
	ErrChangesNotKept = errors.New("the space keeps no changes")
	// ErrCursorTooOld means that changes which follow the cursor have been deleted, or were not kept.
	ErrCursorTooOld = errors.New("the cursor is too old")
	// ErrOtherHistory means that the cursor is from another space, such as the one that this was restored from, or has
	// seen writes that a recovery lost.
	ErrOtherHistory = errors.New("the cursor is from another history")
)

// Batch is some changes, or none if only the cursor has moved.
type Batch struct {
	// Changes are in order for each key.
	Changes []Change
	// Cursor returns the place after them. Store it together with their effects, and each takes effect once.
	Cursor func() Cursor
}

// Change is what one command, timer or message did to one key. Decode it with [Value.Changed] and [Table.Changed].
type Change struct {
	// Machine is the one that serves the space.
	Machine string
	// Key is the one that was written.
	Key string
	// Revision rises with each change of the key, a deletion too. A snapshot gives a large key in several changes, which
	// may have the same one.
	Revision uint64
	// Time is the shard's.
	Time time.Time
	// Operation names the command or the timer. It is "(expiry)" for an expiry, and empty in a snapshot.
	Operation string
	// Cleared says that the key has first lost all that it had, and Deleted that it also got nothing new.
	Cleared, Deleted bool
	// Fields are those that were set or unset.
	Fields []ChangedField
}

// ChangedField is a value or a row, with its types erased.
type ChangedField struct {
	// Name is the stored one.
	Name string
	// Value is encoded. It is nil if the field was unset.
	Value []byte
}

// Edit is what a change did to a [Value].
type Edit[V any] struct {
	// Value is the new value, unless Unset is set.
	Value V
	// Unset says that it was deleted.
	Unset bool
}

// RowEdit is what a change did to one row of a [Table].
type RowEdit[K TableKey, V any] struct {
	// Key is the row's.
	Key K
	// Value is the new value, unless Unset is set.
	Value V
	// Unset says that the row was deleted.
	Unset bool
}

// Changed returns what c did to the value, or nil if it left it alone.
func (v *Value[V]) Changed(c Change) (*Edit[V], error) {
	if err := v.cell.checkChange(c); err != nil {
		return nil, err
	}
	for _, f := range c.Fields {
		if f.Name == v.cell.name {
			value, err := v.cell.decodeChanged(c, f)
			if err != nil {
				return nil, err
			}
			return &Edit[V]{Value: value, Unset: f.Value == nil}, nil
		}
	}
	if c.Cleared {
		return &Edit[V]{Unset: true}, nil
	}
	return nil, nil
}

// Changed returns the rows that c set or deleted, lowest key first. If c.Cleared is set, all the earlier rows are gone too.
func (t *Table[K, V]) Changed(c Change) (edits []RowEdit[K, V], _ error) {
	if err := t.cell.checkChange(c); err != nil {
		return nil, err
	}
	for _, f := range c.Fields {
		stored, isRow := strings.CutPrefix(f.Name, t.start)
		if !isRow {
			continue
		}
		key, ok := parseKey[K](stored)
		if !ok {
			return nil, fmt.Errorf("key %q: row %q of table %q does not decode as %T", c.Key, stored, t.cell.name, key)
		}
		value, err := t.cell.decodeChanged(c, f)
		if err != nil {
			return nil, err
		}
		edits = append(edits, RowEdit[K, V]{Key: key, Value: value, Unset: f.Value == nil})
	}
	return edits, nil
}

func (c *cell[V]) checkChange(change Change) error {
	if change.Machine != c.machine.Name() {
		return fmt.Errorf("field %q belongs to machine %q, and the change is from a space of machine %q", c.name, c.machine.Name(), change.Machine)
	}
	return nil
}

func (c *cell[V]) decodeChanged(change Change, f ChangedField) (value V, err error) {
	if f.Value == nil {
		return value, nil
	}
	value, err = c.codec.decode(f.Value, lenient)
	if err != nil {
		err = fmt.Errorf("key %q: field %q does not decode as %T: %w", change.Key, c.name, value, err)
	}
	return value, err
}
