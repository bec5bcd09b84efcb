package wire

import (
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
)

func sampleSection() []byte {
	section := BeginSection(nil, base.ClientID{1, 2}, 300)
	section = AppendCall(section, 300, 1<<50, "put", "key\x00\x1b", []byte("value"))
	return AppendCall(section, 301, -1, "get", "", nil)
}

func sampleHead() Head {
	return Head{Format: base.NewestClusterVersion, Stamp: 1 << 50, Ahead: time.Hour, Horizon: -5}
}

func sampleCommands() Commands {
	return Commands{Head: sampleHead(), Sections: [][]byte{sampleSection(), sampleSection()}}
}

// frugal fails the test if decode allocates more than a fixed multiple of its input.
func frugal(t *testing.T, input []byte, decode func()) {
	t.Helper()
	const perByte, slack = 200, 1 << 20 // the slack is for the test's own goroutines
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	decode()
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > uint64(perByte*len(input)+slack) {
		t.Errorf("%d bytes of input took %d bytes of memory", len(input), allocated)
	}
}

func FuzzSection(f *testing.F) {
	f.Add(sampleSection())
	f.Add(append(BeginSection(nil, base.ClientID{}, 1), 1, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x7f))
	read := func(packed []byte) (calls []Call, section Section) {
		var call Call
		for section = ReadSection(packed); section.Next(&call); {
			calls = append(calls, call)
		}
		return calls, section
	}
	f.Fuzz(func(t *testing.T, packed []byte) {
		calls, section := read(packed)
		if section.Err() != nil {
			return
		}
		again := BeginSection(nil, section.Client, section.LowWater)
		for _, c := range calls {
			again = AppendIdempotentCall(again, c.Seq, c.Birth, string(c.Operation), string(c.Key), c.Argument, string(c.IdempotencyKey))
		}
		if got, _ := read(again); !reflect.DeepEqual(got, calls) {
			t.Errorf("%+v came back as %+v", calls, got)
		}
	})
}

func FuzzCommands(f *testing.F) {
	f.Add(sampleCommands().Encode())
	f.Add(append(Commands{}.Encode(), 0xff, 0xff, 0xff, 0xff, 0x7f))
	f.Fuzz(func(t *testing.T, data []byte) {
		var commands Commands
		var err error
		frugal(t, data, func() { commands, err = DecodeCommands(data) })
		for _, kind := range []raft.EntryKind{raft.EntryCommands, raft.EntryStructural} {
			if summary := Describe(raft.Entry{Kind: kind, Data: data}, nil).GetSummary(); strings.ContainsAny(summary, "\x00\x1b\n") {
				t.Errorf("the summary %q has control characters", summary)
			}
		}
		if again, _ := DecodeCommands(commands.Encode()); err == nil && !reflect.DeepEqual(again, commands) {
			t.Errorf("%+v came back as %+v", commands, again)
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add(Record{LowWater: 3, Birth: 9, Replies: []Reply{{3, Failure("name", "text")}, {700, Result{Value: []byte("1")}}}}.Encode())
	f.Add(Record{Replies: []Reply{{Seq: 2}, {Seq: 1}}}.Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		var record Record
		var err error
		frugal(t, data, func() { record, err = DecodeRecord(data) })
		if again, _ := DecodeRecord(record.Encode()); err == nil && !reflect.DeepEqual(again, record) {
			t.Errorf("%+v came back as %+v", record, again)
		}
	})
}

func FuzzResult(f *testing.F) {
	f.Add(AppendResult(nil, Failure("name", "name: text")))
	f.Add(AppendResult(nil, BirthRefusal(7)))
	f.Fuzz(func(t *testing.T, packed []byte) {
		result, _, err := NextResult(packed)
		if err != nil {
			return
		}
		name, text := result.Failure()
		if gotName, gotText := Failure(name, text).Failure(); gotName != name || gotText != text {
			t.Errorf("%q and %q came back as %q and %q", name, text, gotName, gotText)
		}
		if at := result.ShardTime(); BirthRefusal(at).ShardTime() != at {
			t.Errorf("time %d did not come back", at)
		}
	})
}

func TestCommandsOfANewerFormatAreRefusedByName(t *testing.T) {
	data := sampleCommands().Encode()
	if got, err := DecodeCommands(data); err != nil || !reflect.DeepEqual(got, sampleCommands()) {
		t.Fatalf("got %+v, %v", got, err)
	}
	data[0]++
	if _, err := DecodeCommands(data); err == nil || !strings.Contains(err.Error(), "format version 3") {
		t.Errorf("got %v", err)
	}
}
