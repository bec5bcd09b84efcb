package traces

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/trace"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/tracecontext"
	"github.com/shardd/shardd/internal/wire"
)

// Request is the span of a unary RPC. The zero value stands for one that is not traced.
type Request struct{ span trace.Span }

// BeginRequest begins a span if ctx belongs to a trace. The calls that are made with the context which it returns are that
// span's children. e may be nil, and they are then children of the caller's span.
func (e *Exporter) BeginRequest(ctx context.Context, method string) (context.Context, Request) {
	parent := tracecontext.From(ctx)
	if e == nil || parent == nil {
		return ctx, Request{}
	}
	_, span := e.tracer.Start(under(parent), strings.TrimPrefix(method, "/"), trace.WithSpanKind(trace.SpanKindServer))
	if !span.SpanContext().IsSampled() {
		return tracecontext.With(ctx, nil), Request{}
	}
	return tracecontext.With(ctx, parent.Child(tracecontext.SpanID(span.SpanContext().SpanID()))), Request{span}
}

// End takes the RPC's error, which may be nil.
func (r Request) End(err error) {
	if r.span == nil {
		return
	}
	ended := outcomeOfStatus(wire.OK)
	if why := refusal.From(err); why != nil {
		ended.name = refusal.Name(why.GetCode())
	} else if err != nil {
		ended.name = "failed"
	}
	ended.failed = err != nil
	ended.mark(r.span)
	r.span.End()
}
