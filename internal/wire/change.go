package wire

import (
	"encoding/binary"

	"github.com/shardd/shardd/internal/base"
)

// A change is what one handler did to one key. The state DB stores it, and a page of the feed lists changes with their keys:
//
//	change = flags[1] time[8] revision[8] <operation> field*
//	field  = SetField <name> <value> | DeleteField <name>
//	page   = (<key> <change>)*
//
// Its flags are a WriteKey's keyCleared and keyEmptied.

// Change is a change whose fields are still packed. Its slices alias what it was read from.
type Change struct {
	// Cleared says that the key's earlier fields are gone, and Deleted that it is left with none.
	Cleared, Deleted bool
	Time             base.Time
	Revision         base.Revision
	Operation        []byte
	Fields           []byte
}

// AppendTo packs c. Further fields may follow, by AppendChangedField.
func (c Change) AppendTo(dst []byte) []byte {
	var flags byte
	if c.Cleared {
		flags |= keyCleared
	}
	if c.Deleted {
		flags |= keyEmptied
	}
	dst = binary.LittleEndian.AppendUint64(append(dst, flags), uint64(c.Time))
	dst = binary.LittleEndian.AppendUint64(dst, uint64(c.Revision))
	return append(appendBytes(dst, c.Operation), c.Fields...)
}

// AppendChangedField packs a field that was set or, if value is nil, deleted.
func AppendChangedField[Name ~string | ~[]byte](dst []byte, name Name, value []byte) []byte {
	if value == nil {
		return appendBytes(append(dst, byte(DeleteField)), name)
	}
	return appendBytes(appendBytes(append(dst, byte(SetField)), name), value)
}

// ReadChange is the inverse of AppendTo.
func ReadChange(packed []byte) (Change, error) {
	r := reader{rest: packed}
	flags := r.byte()
	r.require(flags&^(keyCleared|keyEmptied) == 0)
	c := Change{Cleared: flags&keyCleared != 0, Deleted: flags&keyEmptied != 0}
	c.Time, c.Revision, c.Operation = base.Time(r.fixed64()), base.Revision(r.fixed64()), r.bytes()
	c.Fields = r.rest
	return c, r.err()
}

// NextChangedField takes one field off the front of Change.Fields. Its value is nil if it was deleted.
func NextChangedField(fields []byte) (name, value, rest []byte, _ error) {
	r := reader{rest: fields}
	kind := EffectKind(r.byte())
	r.require(kind == SetField || kind == DeleteField)
	name = r.bytes()
	if kind == SetField {
		value = r.bytes()
	}
	return name, value, r.rest, r.err()
}

// AppendKeyedChange adds a packed change to a page.
func AppendKeyedChange[Key ~string | ~[]byte](page []byte, key Key, change []byte) []byte {
	return appendBytes(appendBytes(page, key), change)
}

// NextKeyedChange takes one change off the front of a page.
func NextKeyedChange(page []byte) (key, change, rest []byte, _ error) {
	r := reader{rest: page}
	key, change = r.bytes(), r.bytes()
	return key, change, r.rest, r.err()
}
