package traces

import (
	"bytes"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/testkit/otlptest"
	"github.com/shardd/shardd/internal/tracecontext"
)

func traceRequest(t *testing.T, e *Exporter) {
	parent := &tracecontext.Context{Trace: tracecontext.TraceID{1}, Span: tracecontext.SpanID{1}, Flags: 1}
	_, request := e.BeginRequest(tracecontext.With(t.Context(), parent), "/service/Method")
	request.End(nil)
}

func TestTheLastSpansLeaveAtCloseIfTheSamplerWantsThem(t *testing.T) {
	for sampler, want := range map[string]int{"parentbased_always_on": 1, "always_off": 0} {
		c := otlptest.Start(t)
		setVariables(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+c.URL, "OTEL_BSP_SCHEDULE_DELAY=3600000", "OTEL_TRACES_SAMPLER="+sampler)
		e := Start(t.Context(), "n1", slog.New(slog.DiscardHandler))
		e.collector.lastExportTime = time.Minute
		traceRequest(t, e)
		e.Close()
		if spans := c.Spans(); len(spans) != want || want > 0 && spans[0].Text["service.name"] != "shardd" {
			t.Errorf("under %s the collector has %v", sampler, spans)
		}
	}
}

func TestACollectorThatFailsIsLoggedOnceAndNotWaitedFor(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer server.Close()
	setVariables(t, "OTEL_EXPORTER_OTLP_ENDPOINT="+server.URL, "OTEL_BSP_SCHEDULE_DELAY=3600000")
	var log bytes.Buffer
	e := Start(t.Context(), "n1", slog.New(slog.NewTextHandler(&log, nil)))
	for range 3 {
		traceRequest(t, e)
		if err := e.provider.ForceFlush(t.Context()); err != nil {
			t.Fatal(err)
		}
	}
	if patience := e.collector.patience(); patience != 0 {
		t.Errorf("a node that stops would wait for %v", patience)
	}
	e.Close()
	if strings.Count(log.String(), "spans are dropped") != 1 {
		t.Errorf("the log has:\n%s", &log)
	}
}
