package traces

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"math"
	mathrand "math/rand/v2"

	"go.opentelemetry.io/otel/trace"

	"github.com/shardd/shardd/internal/tracecontext"
)

// spanIDs is the SDK's source of IDs. A handler's span is made only once its call has been answered, and by then the
// messages that it sent name it as their parent. So such a span must get the ID that was drawn for it when it ran.
type spanIDs struct{}

type drawnKey struct{}

// withSpanID returns a context in which the next span gets that ID.
func withSpanID(ctx context.Context, id tracecontext.SpanID) context.Context {
	return context.WithValue(ctx, drawnKey{}, id)
}

func (spanIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	if id, drawn := ctx.Value(drawnKey{}).(tracecontext.SpanID); drawn {
		return trace.SpanID(id)
	}
	return trace.SpanID(drawSpanID())
}

func (s spanIDs) NewIDs(ctx context.Context) (id trace.TraceID, _ trace.SpanID) {
	rand.Read(id[:])
	return id, s.NewSpanID(ctx, id)
}

func drawSpanID() (id tracecontext.SpanID) {
	binary.LittleEndian.PutUint64(id[:], 1+mathrand.Uint64N(math.MaxUint64))
	return id
}

// under returns a context whose spans are children of one in another process.
func under(parent *tracecontext.Context) context.Context {
	state, _ := trace.ParseTraceState(parent.State) // One that is malformed is dropped.
	return trace.ContextWithRemoteSpanContext(context.Background(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID(parent.Trace), SpanID: trace.SpanID(parent.Span), TraceFlags: trace.TraceFlags(parent.Flags), TraceState: state,
	}))
}
