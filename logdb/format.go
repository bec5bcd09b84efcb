package logdb

import (
	"encoding/binary"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// The DB holds, with numbers in big-endian order:
//
//	'g' group[8] 1           replica[8] term[8] vote[8] base-index[8] base-term[8]
//	'g' group[8] 2 index[8]  a run: consecutive packed entries, from that index on
//
// A run is never rewritten. So the first may start with entries at or below the base, and any may
// end with entries that a later run replaced. Readers skip both.
const formatVersion = 1

const (
	groupPrefix = 'g'

	kindHead = 1
	kindRun  = 2
	kindEnd  = 3

	headKeyBytes = 1 + 8 + 1
	runKeyBytes  = headKeyBytes + 8
	headBytes    = 5 * 8
)

// Head is all that is stored for a group but its entries.
type Head struct {
	Group   base.GroupID
	Replica base.ReplicaID
	Hard    raft.HardState
	// Base is the entry before the first that the log holds. It is zero until the log has begun.
	Base raft.EntryID
}

func appendKey(dst []byte, group base.GroupID, kind byte) []byte {
	return append(binary.BigEndian.AppendUint64(append(dst, groupPrefix), uint64(group)), kind)
}

func appendRunKey(dst []byte, group base.GroupID, first base.Index) []byte {
	return binary.BigEndian.AppendUint64(appendKey(dst, group, kindRun), uint64(first))
}

func decodeRunKey(key []byte) (first base.Index, ok bool) {
	if len(key) != runKeyBytes || key[headKeyBytes-1] != kindRun {
		return 0, false
	}
	return base.Index(binary.BigEndian.Uint64(key[headKeyBytes:])), true
}

func appendHead(dst []byte, h Head) []byte {
	for _, n := range [...]uint64{
		uint64(h.Replica), uint64(h.Hard.Term), uint64(h.Hard.Vote), uint64(h.Base.Index), uint64(h.Base.Term),
	} {
		dst = binary.BigEndian.AppendUint64(dst, n)
	}
	return dst
}

func decodeHead(key, value []byte) (Head, bool) {
	if len(key) != headKeyBytes || key[0] != groupPrefix || key[headKeyBytes-1] != kindHead || len(value) != headBytes {
		return Head{}, false
	}
	field := func(i int) uint64 { return binary.BigEndian.Uint64(value[8*i:]) }
	return Head{
		Group:   base.GroupID(binary.BigEndian.Uint64(key[1:])),
		Replica: base.ReplicaID(field(0)),
		Hard:    raft.HardState{Term: base.Term(field(1)), Vote: base.ReplicaID(field(2))},
		Base:    raft.EntryID{Index: base.Index(field(3)), Term: base.Term(field(4))},
	}, true
}
