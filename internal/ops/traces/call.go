package traces

import (
	"context"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/tracecontext"
)

// kind is the first word of a span's name.
type kind string

const (
	commandKind     kind = "command"
	queryKind       kind = "query"
	scanKind        kind = "scan"
	transactionKind kind = "transaction"
	messageKind     kind = "message"
)

// call is one attempt at a traced call, or one run of a traced message, as its shard saw it.
type call struct {
	parent                    *tracecontext.Context
	kind                      kind
	space, machine, operation string
	shard                     base.GroupID
	arrived, answered         time.Time
	outcome                   outcome
	// run is nil if no handler ran.
	run *apply.TracedRun
}

func (c call) withRun(run apply.TracedRun) call {
	c.run, c.operation, c.outcome = &run, run.Operation, outcomeOfStatus(run.Status)
	c.outcome.registered = strings.ToValidUTF8(run.Error, "?")
	return c
}

// record makes the call's span and, if a handler ran, one for each stage of the call.
func (c call) record(tracer trace.Tracer) {
	role := trace.SpanKindServer
	if c.kind == messageKind {
		role = trace.SpanKindConsumer
	}
	ctx, span := tracer.Start(under(c.parent), string(c.kind)+" "+c.operation, trace.WithSpanKind(role), trace.WithTimestamp(c.arrived),
		trace.WithAttributes(
			attribute.String("shardd.space", c.space), attribute.String("shardd.machine", c.machine),
			attribute.String("shardd.operation", c.operation), attribute.Int64("shardd.shard", int64(c.shard)),
		))
	c.outcome.mark(span)
	if c.run != nil && span.IsRecording() {
		c.recordStages(ctx, tracer)
	}
	span.End(trace.WithTimestamp(c.answered))
}

func (c call) recordStages(ctx context.Context, tracer trace.Tracer) {
	stage := func(name string, began, ended time.Time) {
		_, span := tracer.Start(ctx, name, trace.WithTimestamp(began))
		span.End(trace.WithTimestamp(ended))
	}
	run := c.run
	if run.AfterCommit {
		stage("commit", c.arrived, run.Began)
	} else {
		stage("queue", c.arrived, run.Began)
	}
	_, handler := tracer.Start(withSpanID(ctx, run.Span), "handler", trace.WithTimestamp(run.Began))
	c.outcome.mark(handler)
	handler.End(trace.WithTimestamp(run.Ended))
	if !run.AfterCommit && c.kind != queryKind {
		stage("commit", run.Ended, c.answered)
	}
}
