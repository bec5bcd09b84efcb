package statedb

import (
	"cmp"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
)

// Revision returns k's revision, or zero if it has no fields.
func (db *DB) Revision(k Key) (base.Revision, error) {
	key := appendKey(nil, k, markHead, "")
	value, found, err := db.store.Get(db.store.Pebble, key)
	if !found || err != nil {
		return 0, err
	}
	revision, err := decodeNumber[base.Revision](key, value)
	return revision, db.store.Check(err)
}

// Field returns a field's value, which the caller owns, and whether it exists.
func (db *DB) Field(k Key, field string) ([]byte, bool, error) {
	return db.store.Get(db.store.Pebble, appendKey(nil, k, markField, field))
}

// FieldIter lists a key's fields as they were when it was made. A failure ends it early, and comes
// from Close.
type FieldIter struct {
	db                  *DB
	it                  *pebble.Iterator
	nameAt              int
	descending, started bool
}

// Fields lists k's fields from the name from up to, but not including, to. An empty to is no bound.
func (db *DB) Fields(k Key, from, to string, descending bool) (*FieldIter, error) {
	lower := appendKey(nil, k, markField, from)
	var upper []byte
	if to == "" {
		upper = appendKey(nil, k, markEnd, "")
	} else {
		upper = appendKey(nil, k, markField, max(from, to))
	}
	it, err := db.store.Iter(db.store.Pebble, lower, upper)
	if err != nil {
		return nil, err
	}
	return &FieldIter{db: db, it: it, nameAt: len(lower) - len(from), descending: descending}, nil
}

// Next moves to the next field, and reports whether there is one.
func (f *FieldIter) Next() bool {
	started := f.started
	f.started = true
	switch {
	case !started && f.descending:
		return f.it.Last()
	case !started:
		return f.it.First()
	case f.descending:
		return f.it.Prev()
	default:
		return f.it.Next()
	}
}

// Field returns the field's name.
func (f *FieldIter) Field() string { return string(f.it.Key()[f.nameAt:]) }

// Value returns the field's value, which the caller owns.
func (f *FieldIter) Value() []byte { return append([]byte{}, f.it.Value()...) }

// Close must be called once.
func (f *FieldIter) Close() error { return f.db.store.Check(f.it.Close()) }

// stepsBeforeSeek is how many of a key's fields are stepped over. A step is far cheaper than a seek,
// and most keys have one field.
const stepsBeforeSeek = 4

// KeyIter lists a span's keys as they were when it was made. A failure ends it early, and comes
// from Close.
type KeyIter struct {
	db       *DB
	it       *pebble.Iterator
	position base.Position
	started  bool
	err      error
}

// Keys lists the keys in span, in order.
func (db *DB) Keys(space base.SpaceID, span base.Span) (*KeyIter, error) {
	b := spanBounds(space, span)
	it, err := db.store.Iter(db.store.Pebble, b.lower, b.upper)
	if err != nil {
		return nil, err
	}
	return &KeyIter{db: db, it: it}, nil
}

// Next moves to the next key, and reports whether there is one.
func (k *KeyIter) Next() bool {
	if k.started {
		k.it.Next()
	} else {
		k.started = true
		k.it.First()
	}
	if k.err == nil {
		k.position, k.err = nextHead(k.it)
	}
	return k.err == nil && k.it.Valid()
}

// nextHead moves the iterator past any fields, and returns the position of the key whose head it then stands at.
// It leaves the iterator invalid if there is no further key.
func nextHead(it *pebble.Iterator) (base.Position, error) {
	for steps := 0; it.Valid(); steps++ {
		key, err := decodeDataKey(it.Key())
		switch {
		case err != nil:
			return "", err
		case key.head:
			return key.position(), nil
		case steps < stepsBeforeSeek:
			it.Next()
		default:
			it.SeekGE(key.end())
		}
	}
	return "", nil
}

// Position returns the key's position.
func (k *KeyIter) Position() base.Position { return k.position }

// Close must be called once.
func (k *KeyIter) Close() error { return k.db.store.Check(cmp.Or(k.it.Close(), k.err)) }
