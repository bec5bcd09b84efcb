package statedb

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
)

// AnnexKind says what an Annex is.
type AnnexKind byte

// The kinds, in the order that they are stored.
const (
	// Timer is due at its Time.
	Timer AnnexKind = timerPrefix
	// Memo is what an idempotency key stands for. Once its shard's time has reached its Time it
	// counts as absent, so each replica may delete it when it likes.
	Memo AnnexKind = memoPrefix
)

// Annex is what belongs to a key without being one of its fields. It goes wherever its position
// goes, whether or not the key exists.
type Annex struct {
	Kind     AnnexKind
	Position base.Position
	Name     string
	Time     base.Time
	Value    []byte
}

const timeBytes = 8

// AppendName packs a's position and name, in a form that sorts as they do.
func (a Annex) AppendName(dst []byte) []byte {
	return append(append(appendPosition(dst, a.Position), 0, markField), a.Name...)
}

// AppendValue packs a's time and value.
func (a Annex) AppendValue(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(a.Time)), a.Value...)
}

// Unpack is the inverse of AppendName and AppendValue. The annex's Value aliases value.
func (k AnnexKind) Unpack(name, value []byte) (Annex, bool) {
	escaped, rest, ok := strings.Cut(string(name), string([]byte{0, markField}))
	if !ok || len(value) < timeBytes || strings.Count(escaped, "\x00") != strings.Count(escaped, "\x00\xff") {
		return Annex{}, false
	}
	return Annex{k, unescape(escaped), rest, base.Time(binary.BigEndian.Uint64(value)), value[timeBytes:]}, true
}

func (a Annex) appendKey(dst []byte, space base.SpaceID) []byte {
	return a.AppendName(appendID(dst, byte(a.Kind), space))
}

func decodeAnnex(key, value []byte) (Annex, error) {
	a, ok := AnnexKind(key[0]).Unpack(key[min(idKeyBytes, len(key)):], value)
	if !ok {
		return a, malformed(key)
	}
	return a, nil
}

func (k AnnexKind) bounds(space base.SpaceID, span base.Span) bounds {
	b := spanBounds(space, span)
	b.lower[0], b.upper[0] = byte(k), b.upper[0]-dataPrefix+byte(k) // the last space ends at the next prefix
	return b
}

// Memo returns one of k's memos, lapsed or not, and whether it is there.
func (db *DB) Memo(k Key, name string) (Annex, bool, error) {
	key := Annex{Kind: Memo, Position: k.Position, Name: name}.appendKey(nil, k.Space)
	value, found, err := db.store.Get(db.store.Pebble, key)
	if !found || err != nil {
		return Annex{}, false, err
	}
	memo, err := decodeAnnex(key, value)
	return memo, true, db.store.Check(err)
}

// Timers passes visit every timer in span.
func (db *DB) Timers(space base.SpaceID, span base.Span, visit func(Annex)) error {
	return db.each(Timer.bounds(space, span), func(key, value []byte) error {
		timer, err := decodeAnnex(key, value)
		if err == nil {
			visit(timer)
		}
		return err
	})
}

// PutAnnex writes a or, if its Time is zero, deletes it.
func (b *Batch) PutAnnex(space base.SpaceID, a Annex) {
	b.key = a.appendKey(b.key[:0], space)
	if a.Time == 0 {
		b.note(b.batch.Delete(b.key, nil))
	} else {
		b.note(b.batch.Set(b.key, a.AppendValue(nil), nil))
	}
}

// Sweep is how far SweepMemos has come round a span. The zero value is its start.
type Sweep struct {
	next []byte
}

// SweepMemos looks at up to count of span's memos, and deletes those that have lapsed by now. It
// must come before the batch's own memos.
func (b *Batch) SweepMemos(space base.SpaceID, span base.Span, now base.Time, count int, at *Sweep) {
	left := Memo.bounds(space, span)
	if bytes.Compare(at.next, left.lower) > 0 && bytes.Compare(at.next, left.upper) < 0 {
		left.lower = at.next
	}
	at.next = nil
	b.note(b.db.read(left, func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			count--
			if count < 0 {
				at.next = bytes.Clone(it.Key())
				break
			}
			if memo, err := decodeAnnex(it.Key(), it.Value()); err != nil {
				return err
			} else if memo.Time <= now {
				b.note(b.batch.Delete(it.Key(), nil))
			}
		}
		return nil
	}))
}
