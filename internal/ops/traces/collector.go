package traces

import (
	"context"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
)

// collector is the OTLP exporter, with two additions: its failures go to the node's log, and it can be cut off.
type collector struct {
	sdktrace.SpanExporter
	logger *slog.Logger
	// lastExportTime is the most that a stopping node waits for a collector which has given no sign of being dead.
	lastExportTime time.Duration
	// connected ends with hangUp, and so does every export.
	connected context.Context
	hangUp    context.CancelFunc
	// failing is set if the last export failed. busySince is nil unless one is under way.
	failing   atomic.Bool
	busySince atomic.Pointer[time.Time]
}

func newCollector(otlp sdktrace.SpanExporter, logger *slog.Logger) *collector {
	c := &collector{SpanExporter: otlp, logger: logger, lastExportTime: 250 * time.Millisecond}
	c.connected, c.hangUp = context.WithCancel(context.Background())
	return c
}

// ExportSpans logs when exports begin to fail, and when they work again. It returns no error, which the SDK would print
// to the process's standard log.
func (c *collector) ExportSpans(ctx context.Context, spans []sdktrace.ReadOnlySpan) error {
	if c.connected.Err() != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.connected, cancel)()
	c.busySince.Store(new(time.Now()))
	defer c.busySince.Store(nil)

	err := c.SpanExporter.ExportSpans(ctx, spans)
	switch failed := c.failing.Swap(err != nil); {
	case err != nil && !failed:
		c.logger.Warn("the collector takes no traces, so spans are dropped", "why", fmt.Sprintf("%.512s", err))
	case err == nil && failed:
		c.logger.Info("the collector takes traces again")
	}
	return nil
}

// patience is how long a stopping node should wait for its last spans to leave.
func (c *collector) patience() time.Duration {
	if c.failing.Load() {
		return 0
	}
	if since := c.busySince.Load(); since != nil {
		return c.lastExportTime - time.Since(*since)
	}
	return c.lastExportTime
}
