package wire

import (
	"encoding/binary"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
)

// Lane is one of the connections between two nodes. Order holds within a lane, not between lanes.
type Lane uint8

const (
	// Control carries what is small and must not queue behind entries: heartbeats and votes.
	Control Lane = iota
	// Bulk carries appends and their replies, and notes that may be large.
	Bulk
	// Lanes is the number of lanes.
	Lanes
)

// Envelope is a Raft message and the group that it belongs to.
type Envelope struct {
	Group base.GroupID
	raft.Message
}

// Frame is what one node sends to another at one time. Nothing in it changes once it is sent.
type Frame struct {
	Messages []Envelope
	Notes    []*pb.Note
}

// envelopeOverhead stands for an envelope's header in byte budgets: about what it takes in memory.
const envelopeOverhead = 160

// Size is the frame's weight in byte budgets.
func (f Frame) Size() int {
	size := len(f.Messages) * envelopeOverhead
	for i := range f.Messages {
		for _, e := range f.Messages[i].Entries {
			size += e.Size()
		}
	}
	for _, note := range f.Notes {
		size += envelopeOverhead + note.SizeVT()
	}
	return size
}

// A frame's messages are packed one after another:
//
//	envelope = group kind[1] flags[1] from to term log hint commit truncate-to read count entry*
//	log, hint = index term
//
// from and to are replicas. Their nodes are left out, since the connection names both.
const (
	flagRefused = 1 << iota
	flagTransfer
	flagSleep
	flagPassive
	knownFlags = flagRefused | flagTransfer | flagSleep | flagPassive

	minEntryBytes = 4
)

// AppendEnvelope appends e's packed form to dst.
func AppendEnvelope(dst []byte, e *Envelope) []byte {
	var flags byte
	if e.Refused {
		flags |= flagRefused
	}
	if e.Transfer {
		flags |= flagTransfer
	}
	if e.Passive {
		flags |= flagPassive
	}
	if e.Sleep {
		flags |= flagSleep
	}
	dst = append(binary.AppendUvarint(dst, uint64(e.Group)), byte(e.Kind), flags)
	for _, number := range [...]uint64{
		uint64(e.From.Replica), uint64(e.To.Replica), uint64(e.Term),
		uint64(e.Log.Index), uint64(e.Log.Term), uint64(e.Hint.Index), uint64(e.Hint.Term),
		uint64(e.Commit), uint64(e.TruncateTo), uint64(e.Read), uint64(len(e.Entries)),
	} {
		dst = binary.AppendUvarint(dst, number)
	}
	for _, entry := range e.Entries {
		dst = AppendEntry(dst, entry)
	}
	return dst
}

// maxGuessedEnvelopes bounds the room that is made on a guess, since one short message may be
// followed by megabytes of entries.
const maxGuessedEnvelopes = 256

// DecodeEnvelopes unpacks the messages that one node sent to another. Entries' data aliases packed.
func DecodeEnvelopes(packed []byte, from, to base.NodeID) ([]Envelope, error) {
	var envelopes []Envelope
	r := reader{rest: packed}
	for len(r.rest) > 0 {
		if n := len(envelopes); n > 0 && n == cap(envelopes) {
			// Those to come are likely to be of the size of those so far.
			envelopes = slices.Grow(envelopes, min(1+n*len(r.rest)/(len(packed)-len(r.rest)), maxGuessedEnvelopes))
		}
		envelopes = append(envelopes, r.envelope(from, to))
	}
	if r.bad {
		return nil, ErrMalformed
	}
	return envelopes, nil
}

func (r *reader) envelope(from, to base.NodeID) Envelope {
	var e Envelope
	e.Group = base.GroupID(r.uvarint())
	e.Kind = raft.MessageKind(r.byte())
	flags := r.byte()
	e.Refused, e.Transfer = flags&flagRefused != 0, flags&flagTransfer != 0
	e.Sleep, e.Passive = flags&flagSleep != 0, flags&flagPassive != 0
	e.From = base.Member{Node: from, Replica: base.ReplicaID(r.uvarint())}
	e.To = base.Member{Node: to, Replica: base.ReplicaID(r.uvarint())}
	e.Term = base.Term(r.uvarint())
	e.Log = raft.EntryID{Index: base.Index(r.uvarint()), Term: base.Term(r.uvarint())}
	e.Hint = raft.EntryID{Index: base.Index(r.uvarint()), Term: base.Term(r.uvarint())}
	e.Commit = base.Index(r.uvarint())
	e.TruncateTo = base.Index(r.uvarint())
	e.Read = raft.ReadID(r.uvarint())
	count := r.uvarint()
	if flags&^knownFlags != 0 || count > uint64(len(r.rest)/minEntryBytes) {
		r.fail()
	}
	if count > 0 && !r.bad {
		e.Entries = make([]raft.Entry, count)
		for i := range e.Entries {
			e.Entries[i] = r.entry()
		}
	}
	return e
}
