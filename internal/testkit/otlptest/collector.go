// Package otlptest has a stand-in for an OpenTelemetry collector, on a loopback port. It takes OTLP over HTTP, and keeps
// the spans for a test to look at.
package otlptest

import (
	"bytes"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	collectorpb "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	commonpb "go.opentelemetry.io/proto/otlp/common/v1"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

// Collector keeps what it is sent. Its methods are safe for concurrent use.
type Collector struct {
	// URL is the value for OTEL_EXPORTER_OTLP_ENDPOINT.
	URL string

	hanging atomic.Bool
	hung    atomic.Int64

	mu       sync.Mutex
	spans    []Span
	received []byte
}

// Span is a span that has arrived. Its IDs are in hex.
type Span struct {
	*tracepb.Span
	Trace, ID, Parent string
	// Text has those of its attributes, and of its resource's, that are strings.
	Text map[string]string
}

// Start returns a collector that lasts as long as the test.
func Start(t *testing.T) *Collector {
	c := new(Collector)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		var request collectorpb.ExportTraceServiceRequest
		switch {
		case err != nil: // Its node has been killed.
		case c.hanging.Load():
			c.hung.Add(1)
			<-r.Context().Done()
		case r.URL.Path != "/v1/traces" || proto.Unmarshal(body, &request) != nil:
			t.Errorf("the collector was sent %.80q at %s", body, r.URL)
		default:
			c.keep(body, &request)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	c.URL = server.URL
	return c
}

func (c *Collector) keep(body []byte, request *collectorpb.ExportTraceServiceRequest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received = append(c.received, body...)
	for _, resource := range request.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, s := range scope.GetSpans() {
				c.spans = append(c.spans, Span{
					Span: s, Trace: hex.EncodeToString(s.GetTraceId()), ID: hex.EncodeToString(s.GetSpanId()), Parent: hex.EncodeToString(s.GetParentSpanId()),
					Text: textOf(slices.Concat(resource.GetResource().GetAttributes(), s.GetAttributes())),
				})
			}
		}
	}
}

func textOf(attributes []*commonpb.KeyValue) map[string]string {
	text := map[string]string{}
	for _, a := range attributes {
		text[a.GetKey()] = a.GetValue().GetStringValue()
	}
	return text
}

// Spans returns all that have arrived.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// Saw reports whether text is anywhere in what has arrived.
func (c *Collector) Saw(text string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return bytes.Contains(c.received, []byte(text))
}

// Hang has the collector answer no more requests.
func (c *Collector) Hang() { c.hanging.Store(true) }

// Hung counts the requests that have come since then.
func (c *Collector) Hung() int { return int(c.hung.Load()) }
