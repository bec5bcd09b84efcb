// Package wire packs and unpacks the bytes that the hot path carries: clients' calls and their
// results, log entries, and the frames between nodes. It also converts between base's types and
// their protobuf forms. Decoders accept any input: they return an error or values that alias it,
// and allocate no more than its length justifies.
//
// In the layouts that comments give, name[8] is a field of 8 bytes, and * repeats. A number with no size is a uvarint.
// A byte string, often written <name>, follows its length as a uvarint, and name... is all the bytes that remain.
// Numbers of a fixed size are big-endian in names, so that those sort, and otherwise little-endian.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed is the cause of every failure to decode.
var ErrMalformed = errors.New("malformed bytes")

// reader takes values off the front of a buffer. After the first failure it returns zeros, so a
// decoder checks bad once, at its end.
type reader struct {
	rest []byte
	bad  bool
}

func (r *reader) fail() {
	r.rest, r.bad = nil, true
}

// require fails unless what was just read makes sense.
func (r *reader) require(sensible bool) {
	if !sensible {
		r.fail()
	}
}

func (r *reader) uvarint() uint64 {
	v, n := binary.Uvarint(r.rest)
	if n <= 0 {
		r.fail()
		return 0
	}
	r.rest = r.rest[n:]
	return v
}

func (r *reader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.fail()
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) byte() byte {
	if b := r.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

func (r *reader) fixed64() uint64 {
	if b := r.take(8); len(b) == 8 {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

func (r *reader) bytes() []byte { return r.take(r.uvarint()) }

func (r *reader) err() error {
	if r.bad {
		return ErrMalformed
	}
	return nil
}

func appendBytes[T ~string | ~[]byte](dst []byte, b T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(b))), b...)
}
