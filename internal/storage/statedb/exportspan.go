package statedb

import (
	"bytes"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
)

// These read any part of an Export, and leave its cursor alone. Several can be under way together, so a reader can
// take each key's fields together with its records.

// StoredField is a field of some key.
type StoredField struct {
	Position    base.Position
	Name, Value []byte
}

func (e *Export) space() base.SpaceID { return base.SpaceID(e.state.GetShard().GetSpace().GetId()) }

// Fields passes visit the fields in span until it returns false. Of a key at the span's start it leaves out those whose
// names sort before from. Slices are good only during the call.
func (e *Export) Fields(span base.Span, from string, visit func(StoredField) bool) error {
	b := spanBounds(e.space(), span)
	b.lower = appendKey(nil, Key{e.space(), span.Start}, markField, from)
	if b.empty() {
		return nil
	}
	return e.db.store.Read(e.view, b.lower, b.upper, func(it *pebble.Iterator) error {
		var bound []byte
		var position base.Position
		for it.First(); it.Valid(); it.Next() {
			k, err := decodeDataKey(it.Key())
			if err != nil {
				return err
			}
			if !bytes.Equal(k.bound, bound) {
				bound, position = append(bound[:0], k.bound...), k.position()
			}
			if !k.head && !visit(StoredField{position, k.field, it.Value()}) {
				break
			}
		}
		return nil
	})
}

// KeyRecords is DB.KeyRecords, as of the export's moment.
func (e *Export) KeyRecords(kind *wire.KeyRecordKind, span base.Span, visit func(KeyRecord) bool) error {
	b := keyRecordBounds(kind, e.space(), span)
	return e.db.store.Read(e.view, b.lower, b.upper, func(it *pebble.Iterator) error {
		for it.First(); it.Valid(); it.Next() {
			if r, err := decodeKeyRecord(kind, it.Key(), it.Value()); err != nil || !visit(r) {
				return err
			}
		}
		return nil
	})
}
