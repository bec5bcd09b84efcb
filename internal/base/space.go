package base

import (
	"encoding/binary"

	"github.com/cespare/xxhash/v2"
)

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
