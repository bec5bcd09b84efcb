package wire

import "encoding/binary"

// Trace is what a replica remembers of one run of a handler, packed as:
//
//	digest[8] (length operation) (length key)
type Trace struct {
	// Digest is the shard's, after the run.
	Digest         uint64
	Operation, Key []byte
}

// AppendTrace packs a Trace.
func AppendTrace(dst []byte, digest uint64, operation string, key []byte) []byte {
	dst = binary.AppendUvarint(binary.LittleEndian.AppendUint64(dst, digest), uint64(len(operation)))
	return appendBytes(append(dst, operation...), key)
}

// NextTrace unpacks the first Trace in packed, and returns what follows it.
func NextTrace(packed []byte) (Trace, []byte, error) {
	r := reader{rest: packed}
	trace := Trace{Digest: r.fixed64(), Operation: r.bytes(), Key: r.bytes()}
	return trace, r.rest, r.err()
}

// FailureName returns the name in a Failed result, without copying it.
func (r Result) FailureName() []byte {
	in := reader{rest: r.Value}
	return in.bytes()
}
