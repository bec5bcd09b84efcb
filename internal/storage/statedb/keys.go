package statedb

import (
	"bytes"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// The DB holds, with numbers in big-endian order:
//
//	'd' space[8] position 0 1         a key's head: its revision, as a uvarint
//	'd' space[8] position 0 2 field   a field's value
//	'g'                               a pb.Standing: the generation, and the banned nodes
//	'p' space[8] bucket[8] position 0 2 revision[8]   a past change: a wire.Change
//	'r' group[8] client[16]           a reply record
//	's' group[8]                      a pb.ShardState
//	't' group[8]                      a tombstone: a replica ID, as a uvarint
//	kind space[8] position 0 2 name   a key record: its time[8] and its value; see wire.KeyRecordKinds
//
// Each zero byte of a position is written as 0 255. So keys sort by position and then by field,
// whatever bytes those hold.
const formatVersion = 1

const (
	dataPrefix      = 'd'
	standingPrefix  = 'g'
	changePrefix    = 'p'
	recordPrefix    = 'r'
	statePrefix     = 's'
	tombstonePrefix = 't'

	// The bytes that follow a zero in a data key.
	markHead  = 1
	markField = 2
	markEnd   = 3
	markZero  = 255

	// idKeyBytes is the length of a prefix and the space or group after it.
	idKeyBytes = 1 + 8
	markBytes  = 2
)

// prefixes lists them all, in order.
func prefixes() []byte {
	all := []byte{dataPrefix, standingPrefix, changePrefix, recordPrefix, statePrefix, tombstonePrefix}
	for _, kind := range wire.KeyRecordKinds {
		all = append(all, kind.Prefix)
	}
	slices.Sort(all)
	return all
}

// Key names a key of any shard.
type Key struct {
	Space    base.SpaceID
	Position base.Position
}

// bounds is the DB's keys from lower up to, but not including, upper.
type bounds struct {
	lower, upper []byte
}

func (b bounds) empty() bool { return bytes.Compare(b.lower, b.upper) >= 0 }

func appendID[ID ~uint64](dst []byte, prefix byte, id ID) []byte {
	return binary.BigEndian.AppendUint64(append(dst, prefix), uint64(id))
}

// appendBound appends what sorts after all of the lower keys, and before all of k.
func appendBound(dst []byte, k Key) []byte {
	return appendPosition(appendID(dst, dataPrefix, k.Space), k.Position)
}

func appendPosition(dst []byte, position base.Position) []byte {
	for rest := string(position); ; {
		before, after, zero := strings.Cut(rest, "\x00")
		dst = append(dst, before...)
		if !zero {
			return dst
		}
		dst, rest = append(dst, 0, markZero), after
	}
}

func appendKey(dst []byte, k Key, mark byte, field string) []byte {
	dst = slices.Grow(dst, idKeyBytes+len(k.Position)+markBytes+len(field))
	return append(append(appendBound(dst, k), 0, mark), field...)
}

func appendRecordKey(dst []byte, group base.GroupID, client base.ClientID) []byte {
	return append(appendID(dst, recordPrefix, group), client[:]...)
}

// prefixBounds returns the keys that start with prefix, whose first byte is below 255.
func prefixBounds(prefix []byte) bounds {
	upper := bytes.Clone(prefix)
	for upper[len(upper)-1] == 255 {
		upper = upper[:len(upper)-1]
	}
	upper[len(upper)-1]++
	return bounds{prefix, upper}
}

func recordBounds(group base.GroupID) bounds {
	return prefixBounds(appendID(nil, recordPrefix, group))
}

// spanBounds returns the keys of span. An inverted span has none.
func spanBounds(space base.SpaceID, span base.Span) bounds {
	b := bounds{lower: appendBound(nil, Key{space, span.Start})}
	if span.End == "" {
		b.upper = prefixBounds(appendID(nil, dataPrefix, space)).upper
	} else {
		b.upper = appendBound(nil, Key{space, max(span.Start, span.End)})
	}
	return b
}

// spanRanges returns all that belongs to span, in order: its keys, and then each kind of key record.
func spanRanges(space base.SpaceID, span base.Span) []bounds {
	ranges := []bounds{spanBounds(space, span)}
	for _, kind := range wire.KeyRecordKinds {
		ranges = append(ranges, keyRecordBounds(kind, space, span))
	}
	return ranges
}

// shardRanges returns the shard's contents in a Sink's order: its spanRanges, its changes in each bucket, and then its
// reply records.
func shardRanges(state *pb.ShardState) []bounds {
	shard := wire.DescriptorOf(state.GetShard())
	ranges := spanRanges(shard.Space.ID, shard.Span)
	for _, bucket := range BucketsOf(state) {
		ranges = append(ranges, changeBounds(shard.Space.ID, bucket, shard.Span))
	}
	return append(ranges, recordBounds(shard.Group))
}

// dataKey is a decoded data key. Its slices alias the encoded one.
type dataKey struct {
	// bound is the part before the mark, which a key's head and fields share.
	bound []byte
	head  bool
	field []byte
}

func decodeDataKey(key []byte) (dataKey, error) {
	if len(key) > 0 && key[0] != dataPrefix {
		return dataKey{}, malformed(key)
	}
	return decodeSpanKey(key)
}

// decodeSpanKey decodes a key of any of the spanRanges. A key record is laid out as a field is, and has no head.
func decodeSpanKey(key []byte) (dataKey, error) {
	if len(key) > idKeyBytes {
		for at := idKeyBytes; ; at += markBytes {
			zero := bytes.IndexByte(key[at:], 0)
			at += zero
			if zero < 0 || at+1 == len(key) {
				break
			}
			mark, field := key[at+1], key[at+markBytes:]
			if mark == markField || mark == markHead && len(field) == 0 {
				return dataKey{bound: key[:at:at], head: mark == markHead, field: field}, nil
			}
			if mark != markZero {
				break
			}
		}
	}
	return dataKey{}, malformed(key)
}

func (k dataKey) position() base.Position { return unescape(string(k.bound[idKeyBytes:])) }

// escaped reports whether stored is a position as appendPosition writes it.
func escaped(stored string) bool {
	return strings.Count(stored, "\x00") == strings.Count(stored, "\x00\xff")
}

func unescape(stored string) base.Position {
	return base.Position(strings.ReplaceAll(stored, "\x00\xff", "\x00"))
}

// end returns what sorts after the key's last field, and before the next key.
func (k dataKey) end() []byte { return append(k.bound, 0, markEnd) }

// logicalBytes is the weight of a head or field as its user sees it.
func (k dataKey) logicalBytes(valueBytes int) int64 {
	if k.head {
		escaped := k.bound[idKeyBytes:]
		return int64(len(escaped) - bytes.Count(escaped, []byte{0}))
	}
	return int64(len(k.field) + valueBytes)
}

func decodeNumber[N ~uint64](key, value []byte) (N, error) {
	n, used := binary.Uvarint(value)
	if used <= 0 || used != len(value) {
		return 0, malformed(key)
	}
	return N(n), nil
}
