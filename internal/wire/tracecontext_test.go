package wire

import (
	"strings"
	"testing"

	"github.com/shardd/shardd/internal/tracecontext"
)

func TestEachCallGetsItsOwnTrace(t *testing.T) {
	contexts := map[int]*tracecontext.Context{
		1:   {Trace: tracecontext.TraceID{1}, Span: tracecontext.SpanID{1}, Flags: 1},
		2:   {Trace: tracecontext.TraceID{2}, Span: tracecontext.SpanID{2}, Flags: 1},
		300: {Trace: tracecontext.TraceID{3}, Span: tracecontext.SpanID{3}, Flags: 3, State: "a=b"},
	}
	packed := AppendCallTrace(AppendCallTrace(AppendCallTrace(nil, 1, contexts[1]), 2, contexts[2]), 300, contexts[300])
	// Call 1 is not asked about. Wherever the bytes end, a call gets its own context or none.
	for size := range len(packed) + 1 {
		traces := ReadCallTraces(packed[:size])
		for _, call := range []int{0, 2, 3, 300, 301} {
			got, want := traces.Of(call), contexts[call]
			if got != nil && (want == nil || *got != *want) || got == nil && want != nil && size == len(packed) {
				t.Fatalf("from %d bytes, call %d has %v, want %v", size, call, got, want)
			}
		}
	}

	tooLong := *contexts[1]
	tooLong.State = strings.Repeat("x", tracecontext.MaxStateBytes+1)
	for _, bad := range []*tracecontext.Context{{}, &tooLong} {
		traces := ReadCallTraces(AppendCallTrace(nil, 0, bad))
		if got := traces.Of(0); got != nil {
			t.Errorf("got %.80v", got)
		}
	}
}
