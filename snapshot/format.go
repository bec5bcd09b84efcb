package snapshot

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// FormatVersion is the version of the chunks, and travels in a snapshot's offer.
//
// A snapshot is one stream of records, cut into chunks at any byte:
//
//	chunk  = number[8] last[1] bytes checksum[8]
//	record = kind[1] name-length[4] value-length[4] name value
//
// Numbers are little-endian, and chunks count from zero. The checksum is an xxHash64 of the shard's
// ID, applied index and term, and then the rest of the chunk, so that a chunk fits one offer only.
const FormatVersion = 1

// ChunkNumber is a chunk's place in its snapshot.
type ChunkNumber uint64

// ErrCorrupt marks a fault in what was sent, and not in the receiver's disk.
var ErrCorrupt = errors.New("corrupt snapshot")

type recordKind byte

const (
	// kindKey has a position for its name and revision[8] for its value. Keys come in order.
	kindKey recordKind = iota + 1
	// kindField is a field of the last key. A key's fields come in order.
	kindField
	// kindReply has a client's ID for its name. The other numbers are the InSnapshot of wire.KeyRecordKinds,
	// whose names and values statedb.KeyRecord packs.
	kindReply recordKind = 5
	// kindChange is a kept change, whose name statedb.Change packs.
	kindChange recordKind = 10
)

// place orders what follows the keys and their fields: each kind of key record, counting from 1, then the changes, and
// then the reply records. Within a kind, records come in order of name. The place of any other kind is zero.
func (k recordKind) place() int {
	switch k {
	case kindChange:
		return 1 + len(wire.KeyRecordKinds)
	case kindReply:
		return 2 + len(wire.KeyRecordKinds)
	}
	return 1 + slices.IndexFunc(wire.KeyRecordKinds[:], func(kind *wire.KeyRecordKind) bool { return kind.InSnapshot == byte(k) })
}

const (
	chunkHeaderBytes  = 8 + 1
	checksumBytes     = 8
	recordHeaderBytes = 1 + 4 + 4
	revisionBytes     = 8

	// maxRecordBytes bounds what a sender can make the receiver hold. It is far above the largest
	// field, to leave room for the reply record of a client that awaits many large results.
	maxRecordBytes = 1 << 30
)

type record struct {
	kind        recordKind
	name, value []byte
}

func corruptf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrCorrupt, fmt.Sprintf(format, args...))
}

func checksum(state *pb.ShardState, body []byte) uint64 {
	offer := binary.LittleEndian.AppendUint64(nil, state.GetShard().GetShard())
	offer = binary.LittleEndian.AppendUint64(offer, state.GetAppliedIndex())
	offer = binary.LittleEndian.AppendUint64(offer, state.GetAppliedTerm())
	digest := xxhash.New()
	_, _ = digest.Write(offer) // A hash's Write never fails.
	_, _ = digest.Write(body)
	return digest.Sum64()
}

func encodeChunk(state *pb.ShardState, number ChunkNumber, last bool, payload []byte) []byte {
	chunk := binary.LittleEndian.AppendUint64(make([]byte, 0, chunkHeaderBytes+len(payload)+checksumBytes), uint64(number))
	var flag byte
	if last {
		flag = 1
	}
	chunk = append(append(chunk, flag), payload...)
	return binary.LittleEndian.AppendUint64(chunk, checksum(state, chunk))
}

func decodeChunk(state *pb.ShardState, number ChunkNumber, chunk []byte) (payload []byte, last bool, err error) {
	end := len(chunk) - checksumBytes
	if end < chunkHeaderBytes || binary.LittleEndian.Uint64(chunk[end:]) != checksum(state, chunk[:end]) {
		return nil, false, corruptf("chunk %d fails its checksum", number)
	}
	if got := ChunkNumber(binary.LittleEndian.Uint64(chunk)); got != number {
		return nil, false, corruptf("chunk %d came in place of chunk %d", got, number)
	}
	flag := chunk[chunkHeaderBytes-1]
	if flag > 1 {
		return nil, false, corruptf("chunk %d has the unknown flag %d", number, flag)
	}
	return chunk[chunkHeaderBytes:end], flag == 1, nil
}

func appendRecord[Name ~string | ~[]byte](dst []byte, kind recordKind, name Name, value []byte) []byte {
	dst = binary.LittleEndian.AppendUint32(append(dst, byte(kind)), uint32(len(name)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(value)))
	return append(append(dst, name...), value...)
}

// nextRecord decodes the record at the front of stream. Its size is zero if it is not all there yet.
func nextRecord(stream []byte) (r record, size int, err error) {
	if len(stream) < recordHeaderBytes {
		return record{}, 0, nil
	}
	valueAt := recordHeaderBytes + uint64(binary.LittleEndian.Uint32(stream[1:]))
	end := valueAt + uint64(binary.LittleEndian.Uint32(stream[5:]))
	if end > maxRecordBytes {
		return record{}, 0, corruptf("a record has %d bytes, and the limit is %d", end, maxRecordBytes)
	}
	if end > uint64(len(stream)) {
		return record{}, 0, nil
	}
	return record{recordKind(stream[0]), stream[recordHeaderBytes:valueAt], stream[valueAt:end]}, int(end), nil
}
