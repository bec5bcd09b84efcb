package wire

import (
	"errors"
	"reflect"
	"testing"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

func entriesOfEachKind() []raft.Entry {
	return []raft.Entry{
		{EntryID: raft.EntryID{Index: 2, Term: 1}, Kind: raft.EntryNoop},
		{EntryID: raft.EntryID{Index: 1 << 63, Term: 300}, Kind: raft.EntryCommands, Data: []byte("\x00any\xff")},
		{EntryID: raft.EntryID{Index: 4, Term: 2}, Kind: raft.EntryStructural, Data: []byte("split")},
		{EntryID: raft.EntryID{Index: 5, Term: 2}, Kind: raft.EntryConfig, Config: &base.Config{Index: 5}},
		{EntryID: raft.EntryID{Index: 6, Term: 2}, Kind: raft.EntryConfig, Config: &base.Config{
			Index:       6,
			Voters:      []base.Member{{Node: base.MaxNodeID, Replica: 1}, {Node: 2, Replica: 4}},
			Outgoing:    []base.Member{{Node: 3, Replica: 2}},
			Learners:    []base.Member{{Node: 4, Replica: 5}},
			NextReplica: 6,
		}},
	}
}

func TestEntriesUnpackAsTheyWerePacked(t *testing.T) {
	var packed []byte
	for _, e := range entriesOfEachKind() {
		packed = AppendEntry(packed, e)
	}
	for _, want := range entriesOfEachKind() {
		got, rest, err := NextEntry(packed)
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, %v; want %+v", got, err, want)
		}
		packed = rest
	}
	if len(packed) > 0 {
		t.Errorf("%d bytes are left over", len(packed))
	}
}

func TestMalformedEntriesAreRefused(t *testing.T) {
	inputs := [][]byte{
		{1, 1, 9, 0}, // an unknown kind
		{1, 1, byte(raft.EntryConfig), 1, 0xff, 0xff, 0xff, 0xff, 0x7f}, // more members than bytes
	}
	for _, e := range entriesOfEachKind() {
		packed := AppendEntry(nil, e)
		for n := range packed {
			inputs = append(inputs, packed[:n])
		}
	}
	for _, packed := range inputs {
		if _, _, err := NextEntry(packed); !errors.Is(err, ErrMalformed) {
			t.Errorf("%x: got %v", packed, err)
		}
	}
}

func FuzzNextEntry(f *testing.F) {
	for _, e := range entriesOfEachKind() {
		f.Add(AppendEntry(nil, e))
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		e, _, err := NextEntry(packed)
		if err != nil {
			return
		}
		if again, _, err := NextEntry(AppendEntry(nil, e)); err != nil || !reflect.DeepEqual(again, e) {
			t.Fatalf("%+v came back as %+v, %v", e, again, err)
		}
	})
}
