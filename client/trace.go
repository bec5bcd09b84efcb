package client

import (
	"context"

	"github.com/shardd/shardd/internal/tracecontext"
)

// WithTrace returns a context whose calls, scans and transactions continue a trace. It takes the values of the W3C
// headers traceparent and tracestate, of which the second may be empty. Nodes that export traces then record each call,
// and the messages that it leads to, under that parent.
//
// If traceparent is empty or malformed, or says that the trace is not sampled, the calls are not traced.
func WithTrace(ctx context.Context, traceparent, tracestate string) context.Context {
	return tracecontext.With(ctx, tracecontext.Parse([]string{traceparent}, []string{tracestate}))
}
