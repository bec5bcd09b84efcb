package wire

import (
	"errors"
	"math"
	"reflect"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

const frameSender, frameReceiver base.NodeID = 7, base.MaxNodeID

func sampleEnvelopes() []Envelope {
	from, to := base.Member{Node: frameSender, Replica: 1}, base.Member{Node: frameReceiver, Replica: 2}
	return []Envelope{
		{Group: math.MaxUint64, Message: raft.Message{
			Kind: raft.MsgAppend, From: from, To: to, Term: 3,
			Log: raft.EntryID{Index: 4, Term: 5}, Hint: raft.EntryID{Index: 6, Term: 7},
			Commit: 8, TruncateTo: 9, Read: 10, Refused: true, Transfer: true, Sleep: true, Passive: true,
			Entries: []raft.Entry{
				{EntryID: raft.EntryID{Index: 5, Term: 3}, Kind: raft.EntryNoop},
				{EntryID: raft.EntryID{Index: 6, Term: 3}, Kind: raft.EntryCommands, Data: []byte("data")},
				{EntryID: raft.EntryID{Index: 7, Term: 3}, Kind: raft.EntryConfig, Config: &base.Config{Index: 7, Voters: []base.Member{from, to}, NextReplica: 3}},
			},
		}},
		{Group: 1, Message: raft.Message{Kind: raft.MsgHeartbeatReply, From: from, To: to, Refused: true}},
		{Group: 2, Message: raft.Message{Kind: raft.MsgVote, From: from, To: to, Transfer: true}},
	}
}

func packEnvelopes(envelopes []Envelope) []byte {
	var packed []byte
	for i := range envelopes {
		packed = AppendEnvelope(packed, &envelopes[i])
	}
	return packed
}

func TestEnvelopesRoundTrip(t *testing.T) {
	want := sampleEnvelopes()
	// A field that is added to Message must be added to the sample, and so to the format.
	for field, value := range reflect.ValueOf(want[0].Message).Fields() {
		if value.IsZero() {
			t.Errorf("the sample leaves %s unset", field.Name)
		}
	}
	got, err := DecodeEnvelopes(packEnvelopes(want), frameSender, frameReceiver)
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, %v\nwant %+v", got, err, want)
	}
}

func TestEnvelopeCutShortIsMalformed(t *testing.T) {
	packed := packEnvelopes(sampleEnvelopes()[:1])
	for length := 1; length < len(packed); length++ {
		if _, err := DecodeEnvelopes(packed[:length], frameSender, frameReceiver); !errors.Is(err, ErrMalformed) {
			t.Errorf("%d of %d bytes gave %v", length, len(packed), err)
		}
	}
}

func TestShortMessageBeforeALongOneTakesLittleRoom(t *testing.T) {
	long := raft.Message{Kind: raft.MsgAppend, Entries: []raft.Entry{{Kind: raft.EntryCommands, Data: make([]byte, 1<<20)}}}
	packed := packEnvelopes([]Envelope{{Group: 1, Message: raft.Message{Kind: raft.MsgAppend}}, {Group: 2, Message: long}})
	got, err := DecodeEnvelopes(packed, frameSender, frameReceiver)
	if err != nil || len(got) != 2 || cap(got) > 2*maxGuessedEnvelopes {
		t.Errorf("got %d envelopes in room for %d: %v", len(got), cap(got), err)
	}
}

func FuzzDecodeEnvelopes(f *testing.F) {
	f.Add(packEnvelopes(sampleEnvelopes()))
	f.Add([]byte{})
	f.Add([]byte("\x01\x01\xff\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00"))                     // unknown flags
	f.Add([]byte("\x01\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\xff\xff\xff\x7f")) // a huge count
	f.Fuzz(func(t *testing.T, packed []byte) {
		first, err := DecodeEnvelopes(packed, frameSender, frameReceiver)
		if err != nil {
			return
		}
		if size := (Frame{Messages: first}).Size(); size > 16*len(packed) {
			t.Errorf("%d bytes decoded to a weight of %d", len(packed), size)
		}
		second, err := DecodeEnvelopes(packEnvelopes(first), frameSender, frameReceiver)
		if err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("packed again, %+v became %+v, %v", first, second, err)
		}
	})
}
