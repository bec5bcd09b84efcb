package base

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

// Position is where a key sorts in its space. Positions compare as byte strings.
type Position string

// HashBytes is the length of the hash that leads a position in a hashed space.
const HashBytes = 8

// Next returns the lowest position above p.
func (p Position) Next() Position { return p + "\x00" }

// Span is the positions from Start up to, but not including, End. An empty End is no bound.
type Span struct {
	Start, End Position
}

// Contains reports whether p is in s.
func (s Span) Contains(p Position) bool {
	return p >= s.Start && (s.End == "" || p < s.End)
}

// Overlaps reports whether some position is in both spans.
func (s Span) Overlaps(o Span) bool {
	return (o.End == "" || s.Start < o.End) && (s.End == "" || o.Start < s.End)
}

// Cover returns the least span that holds both.
func (s Span) Cover(o Span) Span {
	if s.End == "" || o.End == "" {
		return Span{Start: min(s.Start, o.Start)}
	}
	return Span{min(s.Start, o.Start), max(s.End, o.End)}
}

// Space is a named set of keys served by one machine. None of it changes after creation.
type Space struct {
	ID      SpaceID
	Name    string
	Machine string
	Hashed  bool
	// FSM is set if the machine keeps one state for each shard, so that none is split or merged.
	FSM bool
}

// Position returns where key sorts.
func (s Space) Position(key string) Position {
	if !s.Hashed {
		return Position(key)
	}
	var hash [HashBytes]byte
	binary.BigEndian.PutUint64(hash[:], xxhash.Sum64String(key))
	return Position(string(hash[:]) + key)
}

// AppendPosition appends key's position to dst, for callers that must not allocate.
func (s Space) AppendPosition(dst, key []byte) []byte {
	if s.Hashed {
		dst = binary.BigEndian.AppendUint64(dst, xxhash.Sum64(key))
	}
	return append(dst, key...)
}

// Key returns the key that sorts at p, which must be a key's position and not a mere bound.
func (s Space) Key(p Position) string {
	if s.Hashed {
		return string(p[HashBytes:])
	}
	return string(p)
}
