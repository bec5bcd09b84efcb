package statedb

import (
	"bytes"
	"encoding/binary"
	"strings"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// KeyRecord is something that belongs to a key without being one of its fields, such as a timer. It goes
// wherever its position goes, whether or not the key exists. wire.KeyRecordKinds lists the kinds.
type KeyRecord struct {
	Kind     *wire.KeyRecordKind
	Position base.Position
	Name     string
	Time     base.Time
	Value    []byte
}

const timeBytes = 8

// AppendName packs r's position and name, in a form that sorts as they do.
func (r KeyRecord) AppendName(dst []byte) []byte {
	return append(append(appendPosition(dst, r.Position), 0, markField), r.Name...)
}

// AppendValue packs r's time and value.
func (r KeyRecord) AppendValue(dst []byte) []byte {
	return append(binary.BigEndian.AppendUint64(dst, uint64(r.Time)), r.Value...)
}

// UnpackKeyRecord is the inverse of AppendName and AppendValue. The record's Value aliases value.
func UnpackKeyRecord(kind *wire.KeyRecordKind, name, value []byte) (KeyRecord, bool) {
	position, rest, ok := strings.Cut(string(name), string([]byte{0, markField}))
	if !ok || len(value) < timeBytes || !escaped(position) {
		return KeyRecord{}, false
	}
	return KeyRecord{kind, unescape(position), rest, base.Time(binary.BigEndian.Uint64(value)), value[timeBytes:]}, true
}

func (r KeyRecord) appendKey(dst []byte, space base.SpaceID) []byte {
	return r.AppendName(appendID(dst, r.Kind.Prefix, space))
}

func decodeKeyRecord(kind *wire.KeyRecordKind, key, value []byte) (KeyRecord, error) {
	r, ok := UnpackKeyRecord(kind, key[min(idKeyBytes, len(key)):], value)
	if !ok {
		return r, malformed(key)
	}
	return r, nil
}

func keyRecordBounds(kind *wire.KeyRecordKind, space base.SpaceID, span base.Span) bounds {
	b := spanBounds(space, span)
	b.lower[0], b.upper[0] = kind.Prefix, b.upper[0]-dataPrefix+kind.Prefix // The last space ends at the next prefix.
	return b
}

// KeyRecord returns one of k's records, even if it has lapsed. Its Time is zero if there is none.
func (db *DB) KeyRecord(kind *wire.KeyRecordKind, k Key, name string) (KeyRecord, error) {
	key := KeyRecord{Kind: kind, Position: k.Position, Name: name}.appendKey(nil, k.Space)
	value, found, err := db.store.Get(db.store.Pebble, key)
	if !found || err != nil {
		return KeyRecord{}, err
	}
	r, err := decodeKeyRecord(kind, key, value)
	return r, db.store.Check(err)
}

// KeyRecords passes visit the records of one kind in span, even those that have lapsed, until it returns false.
func (db *DB) KeyRecords(kind *wire.KeyRecordKind, space base.SpaceID, span base.Span, visit func(KeyRecord) bool) error {
	return db.keyRecordsIn(kind, keyRecordBounds(kind, space, span), visit)
}

// RecordsOfKey is KeyRecords for those of k's records whose names sort before end.
func (db *DB) RecordsOfKey(kind *wire.KeyRecordKind, k Key, end string, visit func(KeyRecord) bool) error {
	first, last := KeyRecord{Kind: kind, Position: k.Position}, KeyRecord{Kind: kind, Position: k.Position, Name: end}
	return db.keyRecordsIn(kind, bounds{first.appendKey(nil, k.Space), last.appendKey(nil, k.Space)}, visit)
}

func (db *DB) keyRecordsIn(kind *wire.KeyRecordKind, b bounds, visit func(KeyRecord) bool) error {
	return db.read(b, func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			if r, err := decodeKeyRecord(kind, it.Key(), it.Value()); err != nil || !visit(r) {
				return err
			}
		}
		return nil
	})
}

// PutKeyRecord writes r or, if its Time is zero, deletes it.
func (b *Batch) PutKeyRecord(space base.SpaceID, r KeyRecord) {
	b.key = r.appendKey(b.key[:0], space)
	if r.Time == 0 {
		b.deleteStored(b.key)
	} else {
		b.set(b.key, r.AppendValue(nil))
	}
}

// Sweep holds, for each kind, the DB key at which SweepLapsed goes on. The zero value is the start of any span.
type Sweep [len(wire.KeyRecordKinds)][]byte

// SweepLapsed looks at up to count of a shard's records of each kind that lapses, and deletes those that have
// lapsed in that state. It must come before the batch's own key records.
func (b *Batch) SweepLapsed(shard *pb.ShardState, count int, at *Sweep) {
	d := shard.GetShard()
	space, span := base.SpaceID(d.GetSpace().GetId()), base.Span{Start: base.Position(d.GetStart()), End: base.Position(d.GetEnd())}
	for i, kind := range wire.KeyRecordKinds {
		if kind.Lapses != wire.Never {
			at[i] = b.sweep(kind, keyRecordBounds(kind, space, span), at[i], shard, count)
		}
	}
}

// sweep starts at from if that is within left. It returns where to go on, or nil if it reached the end.
func (b *Batch) sweep(kind *wire.KeyRecordKind, left bounds, from []byte, shard *pb.ShardState, count int) (next []byte) {
	if bytes.Compare(from, left.lower) > 0 && bytes.Compare(from, left.upper) < 0 {
		left.lower = from
	}
	b.note(b.db.read(left, func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			count--
			if count < 0 {
				next = bytes.Clone(it.Key())
				break
			}
			if r, err := decodeKeyRecord(kind, it.Key(), it.Value()); err != nil {
				return err
			} else if kind.Lapsed(r.Time, shard) {
				b.delete(it.Key(), len(it.Value()))
			}
		}
		return nil
	}))
	return next
}
