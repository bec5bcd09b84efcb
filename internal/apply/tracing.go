package apply

import (
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/tracecontext"
	"github.com/shardd/shardd/internal/wire"
)

// Stopwatch is the clock and the random source with which traced handlers are timed and named. Nothing that it returns
// bears on what a shard does. It is called on the workers' goroutines.
type Stopwatch interface {
	Now() time.Time
	NewSpanID() tracecontext.SpanID
}

// Tracing is what a job needs in order to time handlers. The zero value times none.
type Tracing struct {
	Stopwatch Stopwatch
	// Logged has the packed traces of each section, for those entries of commands that have any.
	Logged map[raft.EntryID][][]byte
}

// TracedRun is one run of a handler for a traced call or message. It holds none of the user's data. It travels with the
// call's answer, so a run whose delta is dropped is never told of.
type TracedRun struct {
	// Call is the place in its section of the call that led to the run.
	Call   int
	Parent *tracecontext.Context
	// Since is zero unless the run is a message's. It then says since when that has been due, by its sender's clock.
	Since base.Time

	Span         tracecontext.SpanID
	Operation    string
	Began, Ended time.Time
	Status       wire.Status
	// Error is the text with which the handler's error was registered, if it was.
	Error string
	// AfterCommit is set if the command was logged first, as it is where every replica runs commands.
	AfterCommit bool
}

// tracer times the handlers of one job. It is nil if the node exports no traces, and its methods then do nothing.
type tracer struct {
	Tracing
	// calls has the contexts of the section that is being run, and runs its finished runs.
	calls wire.CallTraces
	runs  []TracedRun
	// current is the run of the call or message whose turn it is. It has no parent if that is not traced, and between turns,
	// when timers fire.
	current TracedRun
}

// Trace sets how handlers are timed from now on.
func (s *Shard) Trace(t Tracing) {
	s.tracer = nil
	if t.Stopwatch != nil {
		s.tracer = &tracer{Tracing: t}
	}
}

// TraceQueries gives the packed traces of the section that is to be queried next.
func (s *Shard) TraceQueries(traces []byte) {
	if s.tracer != nil {
		s.tracer.calls = wire.ReadCallTraces(traces)
	}
}

// beginSection takes the packed traces of an entry's sections, which are nil if none has any.
func (t *tracer) beginSection(traces [][]byte, section int) {
	if t != nil && traces != nil {
		t.calls = wire.ReadCallTraces(traces[section])
	}
}

// logged returns the packed traces of the sections of an entry of commands, or nil.
func (t *tracer) logged(entry raft.EntryID) [][]byte {
	if t == nil {
		return nil
	}
	return t.Logged[entry]
}

// endSection adds the section's runs to its answer, which may be nil.
func (t *tracer) endSection(answer *Answer) {
	if t == nil {
		return
	}
	if answer != nil && len(t.runs) > 0 {
		// The answer may be a copy of one that the caller keeps.
		answer.Runs = slices.Concat(answer.Runs, t.runs)
	}
	t.calls, t.runs = wire.CallTraces{}, t.runs[:0]
}

// beginCall gives the turn to the call at a place in the section. Every call passes here, so this is kept small enough
// to be inlined.
func (t *tracer) beginCall(call int) {
	if t != nil {
		t.lookUp(call)
	}
}

//go:noinline
func (t *tracer) lookUp(call int) { t.current = TracedRun{Call: call, Parent: t.calls.Of(call)} }

// beginMessage gives the turn to a message, whose packed trace may be empty.
func (t *tracer) beginMessage(trace []byte) {
	if t != nil {
		parent, since := wire.ReadMessageTrace(trace)
		t.current = TracedRun{Parent: parent, Since: max(since, 1)}
	}
}

func (t *tracer) endTurn() {
	if t != nil {
		t.current.Parent = nil
	}
}

// active reports whether the call or message whose turn it is belongs to a trace.
func (t *tracer) active() bool { return t != nil && t.current.Parent != nil }

// beginRun comes just before the handler of an active call or message.
func (t *tracer) beginRun(op *definition.Operation, evaluating bool) {
	run := &t.current
	run.Span, run.Operation, run.AfterCommit = t.Stopwatch.NewSpanID(), op.Name, !op.Query && !evaluating
	run.Began = t.Stopwatch.Now()
}

func (t *tracer) endRun(result wire.Result) {
	run := t.current
	run.Ended, run.Status = t.Stopwatch.Now(), result.Status
	if result.Status == wire.Failed {
		run.Error = string(result.FailureName())
	}
	t.runs = append(t.runs, run)
}

// messageTrace returns the packed trace for a message that the current run sends, or nil. due is zero unless the
// message is delayed.
func (t *tracer) messageTrace(due base.Time) []byte {
	if !t.active() {
		return nil
	}
	return wire.MessageTrace(t.current.Parent.Child(t.current.Span), max(due, base.TimeOf(t.Stopwatch.Now())))
}
