package statedb

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
)

// KeyRecordKind says what an KeyRecord is.
type KeyRecordKind byte

// The kinds, in the order that they are stored.
const (
	// Timer is due at its Time.
	Timer KeyRecordKind = timerPrefix
	// IdempotencyRecord is what an idempotency key stands for. Once its shard's time has reached its Time it
	// counts as absent, so each replica may delete it when it likes.
	IdempotencyRecord KeyRecordKind = idempotencyPrefix
)

// KeyRecord is what belongs to a key without being one of its fields. It goes wherever its position
// goes, whether or not the key exists.
type KeyRecord struct {
	Kind     KeyRecordKind
	Position base.Position
	Name     string
	Time     base.Time
	Value    []byte
}

const timeBytes = 8

// AppendName packs a's position and name, in a form that sorts as they do.
func (a KeyRecord) AppendName(dst []byte) []byte {
	return append(append(appendPosition(dst, a.Position), 0, markField), a.Name...)
}

// AppendValue packs a's time and value.
func (a KeyRecord) AppendValue(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(a.Time)), a.Value...)
}

// Unpack is the inverse of AppendName and AppendValue. The key record's Value aliases value.
func (k KeyRecordKind) Unpack(name, value []byte) (KeyRecord, bool) {
	escaped, rest, ok := strings.Cut(string(name), string([]byte{0, markField}))
	if !ok || len(value) < timeBytes || strings.Count(escaped, "\x00") != strings.Count(escaped, "\x00\xff") {
		return KeyRecord{}, false
	}
	return KeyRecord{k, unescape(escaped), rest, base.Time(binary.BigEndian.Uint64(value)), value[timeBytes:]}, true
}

func (a KeyRecord) appendKey(dst []byte, space base.SpaceID) []byte {
	return a.AppendName(appendID(dst, byte(a.Kind), space))
}

func decodeKeyRecord(key, value []byte) (KeyRecord, error) {
	a, ok := KeyRecordKind(key[0]).Unpack(key[min(idKeyBytes, len(key)):], value)
	if !ok {
		return a, malformed(key)
	}
	return a, nil
}

func (k KeyRecordKind) bounds(space base.SpaceID, span base.Span) bounds {
	b := spanBounds(space, span)
	b.lower[0], b.upper[0] = byte(k), b.upper[0]-dataPrefix+byte(k) // the last space ends at the next prefix
	return b
}

// IdempotencyRecord returns one of k's idempotency records, lapsed or not, and whether it is there.
func (db *DB) IdempotencyRecord(k Key, name string) (KeyRecord, bool, error) {
	key := KeyRecord{Kind: IdempotencyRecord, Position: k.Position, Name: name}.appendKey(nil, k.Space)
	value, found, err := db.store.Get(db.store.Pebble, key)
	if !found || err != nil {
		return KeyRecord{}, false, err
	}
	kept, err := decodeKeyRecord(key, value)
	return kept, true, db.store.Check(err)
}

// Timers passes visit every timer in span.
func (db *DB) Timers(space base.SpaceID, span base.Span, visit func(KeyRecord)) error {
	return db.each(Timer.bounds(space, span), func(key, value []byte) error {
		timer, err := decodeKeyRecord(key, value)
		if err == nil {
			visit(timer)
		}
		return err
	})
}

// PutKeyRecord writes a or, if its Time is zero, deletes it.
func (b *Batch) PutKeyRecord(space base.SpaceID, a KeyRecord) {
	b.key = a.appendKey(b.key[:0], space)
	if a.Time == 0 {
		b.note(b.batch.Delete(b.key, nil))
	} else {
		b.note(b.batch.Set(b.key, a.AppendValue(nil), nil))
	}
}

// Sweep is how far SweepIdempotencyRecords has come round a span. The zero value is its start.
type Sweep struct {
	next []byte
}

// SweepIdempotencyRecords looks at up to count of span's idempotency records, and deletes those that have lapsed by now. It
// must come before the batch's own idempotency records.
func (b *Batch) SweepIdempotencyRecords(space base.SpaceID, span base.Span, now base.Time, count int, at *Sweep) {
	left := IdempotencyRecord.bounds(space, span)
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
			if kept, err := decodeKeyRecord(it.Key(), it.Value()); err != nil {
				return err
			} else if kept.Time <= now {
				b.note(b.batch.Delete(it.Key(), nil))
			}
		}
		return nil
	}))
}
