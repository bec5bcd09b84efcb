package kv

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/shardd/shardd/machine"
)

// versioned is a value with a revision. It packs itself: as JSON, the largest value would not fit
// in an argument or a result.
type versioned struct {
	value    []byte
	revision uint64
}

const revisionBytes = 8

func (v *versioned) AppendPacked(dst []byte) []byte {
	dst = slices.Grow(dst, revisionBytes+len(v.value))
	return append(binary.BigEndian.AppendUint64(dst, v.revision), v.value...)
}

func (v *versioned) Unpack(data []byte) error {
	if len(data) < revisionBytes {
		return errors.New("it is too short to hold a revision")
	}
	v.revision, v.value = binary.BigEndian.Uint64(data), data[revisionBytes:]
	return nil
}

type versionedJSON struct {
	Value    *string      `json:"value,omitzero"`
	Base64   []byte       `json:"value_base64,omitzero"`
	Revision revisionJSON `json:"revision"`
}

// value returns the value, and whether it was given in exactly one form.
func (j versionedJSON) value() ([]byte, bool) {
	if j.Value != nil {
		return []byte(*j.Value), j.Base64 == nil
	}
	return j.Base64, j.Base64 != nil
}

// revisionJSON is a revision that may be left out. A pointer would take null for that too, and a put
// whose caller had lost the revision would have no condition.
type revisionJSON struct {
	number uint64
	given  bool
}

func (revisionJSON) JSONShape() any { return uint64(0) }

func (r revisionJSON) MarshalJSON() ([]byte, error) { return json.Marshal(r.number) }

func (r *revisionJSON) UnmarshalJSON(text []byte) error {
	r.given = string(text) != "null"
	return json.Unmarshal(text, &r.number)
}

func (*versioned) JSONShape() any { return versionedJSON{} }

func (v *versioned) MarshalJSON() ([]byte, error) {
	revision := revisionJSON{number: v.revision}
	if utf8.Valid(v.value) {
		return json.Marshal(versionedJSON{Value: new(string(v.value)), Revision: revision})
	}
	return json.Marshal(versionedJSON{Base64: v.value, Revision: revision})
}

func (v *versioned) UnmarshalJSON(text []byte) error {
	in, err := machine.DecodeJSON[versionedJSON](text)
	if err != nil {
		return err
	}
	value, ok := in.value()
	if !in.Revision.given || !ok {
		return errors.New(`give "revision", and either "value" or "value_base64"`)
	}
	v.revision, v.value = in.Revision.number, value
	return nil
}
