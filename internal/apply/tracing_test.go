package apply

import (
	"bytes"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/tracecontext"
	"github.com/shardd/shardd/internal/wire"
)

type countingStopwatch struct{ spans byte }

func (*countingStopwatch) Now() time.Time { return start.Std() }

func (s *countingStopwatch) NewSpanID() tracecontext.SpanID {
	s.spans++
	return tracecontext.SpanID{s.spans}
}

var caller = &tracecontext.Context{Trace: tracecontext.TraceID{7}, Span: tracecontext.SpanID{7}, Flags: 1}

func TestOnlyTheTracedCallOfAParcelIsTimed(t *testing.T) {
	r := newRig(t, false)
	r.do("traced", action{Do: "timer", Name: "tick"})
	r.Trace(Tracing{Stopwatch: new(countingStopwatch)})
	work := sections(r.section("do", 0, r.command("a", sendTo("x")), r.command("traced", sendTo("y")), r.command("c", sendTo("z"))))
	work.Traces, work.MaxBytes = [][]byte{wire.AppendCallTrace(nil, 1, caller)}, 1
	// The timer and each call take a delta of their own.
	var done Evaluated
	for len(done.Answers) == 0 {
		var entry raft.Entry
		entry, done = r.evaluate(work)
		r.apply(entry)
		work.Begun = done.Begun
	}
	runs := done.Answers[0].Runs
	if len(runs) != 1 || runs[0].Call != 1 || runs[0].Operation != "do" || *runs[0].Parent != *caller {
		t.Fatalf("the runs are %+v", runs)
	}
	records := r.recordsOf(wire.OutboxRecord)
	if len(records) != 3 {
		t.Fatalf("the outboxes have %v", records)
	}
	for _, record := range records {
		parent, _ := wire.ReadMessageTrace(new(tx).decodeMessage(record.Value).GetTrace())
		if (parent != nil) != (record.Key == "traced") || parent != nil && *parent != *caller.Child(runs[0].Span) {
			t.Errorf("the message from %q has the parent %v", record.Key, parent)
		}
	}
}

func TestATraceChangesNothingThatIsStoredWithoutMessages(t *testing.T) {
	traces := [][]byte{wire.AppendCallTrace(nil, 0, caller)}
	write := func(r *rig) []byte { return r.section("do", 0, r.command("a", note("1"))) }

	plain, traced := newRig(t, false), newRig(t, false)
	traced.Trace(Tracing{Stopwatch: new(countingStopwatch)})
	want, _ := plain.evaluate(sections(write(plain)))
	got, done := traced.evaluate(Work{Commands: wire.Commands{Sections: [][]byte{write(traced)}}, Traces: traces})
	if !bytes.Equal(got.Data, want.Data) || len(done.Answers[0].Runs) != 1 {
		t.Errorf("the delta is %q with the runs %v, want %q with one", got.Data, done.Answers[0].Runs, want.Data)
	}

	plain, traced = newRig(t, false), newRig(t, false)
	plain.meta.Format, traced.meta.Format = base.ClusterV1, base.ClusterV1
	entry := plain.entry(raft.EntryCommands, write(plain))
	traced.Trace(Tracing{Stopwatch: new(countingStopwatch), Logged: map[raft.EntryID][][]byte{entry.EntryID: traces}})
	plain.apply(entry)
	if runs := traced.apply(entry).Answers[0].Sections[0].Runs; len(runs) != 1 || !runs[0].AfterCommit {
		t.Errorf("the runs of a logged command are %+v", runs)
	}
	if got, want := wire.Encode(traced.meta.Proto()), wire.Encode(plain.meta.Proto()); !bytes.Equal(got, want) {
		t.Errorf("in the first format, the state and its digest are %x, want %x", got, want)
	}
}
