package wire

import (
	"encoding/binary"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

// An entry is packed the same way in the log and between nodes:
//
//	entry   = index term kind[1] (data | config)
//	config  = next-replica members members members    voters, outgoing, learners
//	members = count (node replica)*
//
// A configuration's index is its entry's, so it is not repeated.

// AppendEntry appends e's packed form to dst.
func AppendEntry(dst []byte, e raft.Entry) []byte {
	dst = binary.AppendUvarint(dst, uint64(e.Index))
	dst = binary.AppendUvarint(dst, uint64(e.Term))
	dst = append(dst, byte(e.Kind))
	if e.Kind != raft.EntryConfig {
		return appendBytes(dst, e.Data)
	}
	dst = binary.AppendUvarint(dst, uint64(e.Config.NextReplica))
	for _, side := range [...][]base.Member{e.Config.Voters, e.Config.Outgoing, e.Config.Learners} {
		dst = binary.AppendUvarint(dst, uint64(len(side)))
		for _, m := range side {
			dst = binary.AppendUvarint(dst, uint64(m.Node))
			dst = binary.AppendUvarint(dst, uint64(m.Replica))
		}
	}
	return dst
}

// NextEntry unpacks the entry at the front of packed, and returns the bytes after it. The entry's
// Data aliases packed. An EntryConfig always has a Config.
func NextEntry(packed []byte) (raft.Entry, []byte, error) {
	r := reader{rest: packed}
	e := r.entry()
	if r.bad {
		return raft.Entry{}, nil, ErrMalformed
	}
	return e, r.rest, nil
}

func (r *reader) entry() raft.Entry {
	var e raft.Entry
	e.Index = base.Index(r.uvarint())
	e.Term = base.Term(r.uvarint())
	e.Kind = raft.EntryKind(r.byte())
	switch e.Kind {
	case raft.EntryNoop, raft.EntryCommands, raft.EntryStructural:
		if data := r.bytes(); len(data) > 0 {
			e.Data = data
		}
	case raft.EntryConfig:
		e.Config = &base.Config{Index: e.Index, NextReplica: base.ReplicaID(r.uvarint())}
		e.Config.Voters = r.configSide()
		e.Config.Outgoing = r.configSide()
		e.Config.Learners = r.configSide()
	default:
		r.fail()
	}
	return e
}

func (r *reader) configSide() []base.Member {
	const minMemberBytes = 2
	count := r.uvarint()
	if count > uint64(len(r.rest)/minMemberBytes) {
		r.fail()
	}
	if count == 0 || r.bad {
		return nil
	}
	side := make([]base.Member, count)
	for i := range side {
		side[i] = base.Member{Node: base.NodeID(r.uvarint()), Replica: base.ReplicaID(r.uvarint())}
	}
	return side
}
