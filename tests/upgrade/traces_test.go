//go:build upgrade

package upgrade

import (
	"errors"
	"slices"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/testkit/otlptest"
	"github.com/shardd/shardd/tests/upgrade/meter"
)

func TestATracedClientWorksWithTheLastRelease(t *testing.T) {
	spans := otlptest.Start(t)
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", spans.URL+"/v1/traces")
	t.Setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
	r := newRig(t)
	r.insist(r.old, "space", "create", "traced", "--machine", meter.Machine.Name())
	space := r.Client.Space("traced")
	ctx := client.WithTrace(r.ctx, "00-0123456789abcdef0123456789abcdef-00000000000000aa-01", "vendor=kept")
	var added int64
	add := func() {
		t.Helper()
		_, err := meter.Add.Call(ctx, space, "k", meter.Addition{By: 1})
		r.must(err)
		_, err = space.CallJSON(ctx, "k", "add", []byte(`{"by":1}`))
		r.must(err)
		added += 2
		if reading, err := meter.Read.Call(ctx, space, "k", struct{}{}); err != nil || reading.Count != added {
			t.Fatalf("the count is %d, want %d: %v", reading.Count, added, err)
		}
	}
	add()

	// A leader of this build traces a shard of the first format, and its old followers still agree with it.
	r.restart(r.Nodes[0], r.new)
	r.await("the span of a commit", func() error {
		r.lead(r.Nodes[0])
		add()
		if !slices.ContainsFunc(spans.Spans(), func(s otlptest.Span) bool { return s.GetName() == "commit" }) {
			return errors.New("no command has one")
		}
		return nil
	})
	r.verify(r.old)
}
