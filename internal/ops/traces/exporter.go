package traces

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/shardd/shardd/internal/tracecontext"
)

// queuedCalls bounds the calls that wait to be made into spans. It is enough for two of a client's largest parcels.
const queuedCalls = 2048

// Exporter makes and exports one node's spans. It is a group.Tracer.
type Exporter struct {
	provider  *sdktrace.TracerProvider
	tracer    trace.Tracer
	collector *collector
	// calls keeps the making of spans off the node's loop. It is read until closing is closed.
	calls   chan call
	closing chan struct{}
	maker   sync.WaitGroup
}

// Start returns nil unless OpenTelemetry's variables ask for traces. If they cannot be obeyed it logs why, and the node
// serves without: they may be meant for the program that embeds it, or for every process on its host.
func Start(ctx context.Context, node string, logger *slog.Logger) *Exporter {
	on, err := wanted()
	var otlp sdktrace.SpanExporter
	if on {
		// While a batch waited to be sent again, the newer spans behind it would be dropped.
		otlp, err = otlptracehttp.New(ctx, otlptracehttp.WithRetry(otlptracehttp.RetryConfig{Enabled: false}))
	}
	if err != nil {
		logger.Warn("traces are off", "why", err)
	}
	if err != nil || !on {
		return nil
	}
	// A malformed attribute is left out, and the rest are kept.
	about, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "shardd"), attribute.String("service.instance.id", node)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		logger.Warn("some of OTEL_RESOURCE_ATTRIBUTES is ignored", "why", err)
	}
	e := &Exporter{collector: newCollector(otlp, logger), calls: make(chan call, queuedCalls), closing: make(chan struct{})}
	e.provider = sdktrace.NewTracerProvider(sdktrace.WithBatcher(e.collector), sdktrace.WithResource(about), sdktrace.WithIDGenerator(spanIDs{}))
	e.tracer = e.provider.Tracer("github.com/shardd/shardd")
	e.maker.Go(e.makeSpans)
	logger.Info("exporting traces")
	return e
}

// Now implements apply.Stopwatch.
func (*Exporter) Now() time.Time { return time.Now() }

// NewSpanID implements apply.Stopwatch.
func (*Exporter) NewSpanID() tracecontext.SpanID { return drawSpanID() }

func (e *Exporter) makeSpans() {
	for {
		select {
		case c := <-e.calls:
			c.record(e.tracer)
		case <-e.closing:
			for range len(e.calls) {
				(<-e.calls).record(e.tracer)
			}
			return
		}
	}
}

// Close exports the spans that are left, if the collector takes them at once. e may be nil.
func (e *Exporter) Close() {
	if e == nil {
		return
	}
	close(e.closing)
	e.maker.Wait()
	cutOff := time.AfterFunc(e.collector.patience(), e.collector.hangUp)
	defer cutOff.Stop()
	// The collector has logged any failure, and once it is cut off the rest of the queue drains at once.
	_ = e.provider.Shutdown(context.Background())
	e.collector.hangUp()
}
