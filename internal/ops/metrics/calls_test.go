package metrics

import (
	"fmt"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/definition"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

func kvCalls() *Calls { return NewCalls(definition.Machines{"kv": (*definition.Machine)(kv.Machine)}) }

func sectionOf(operations ...string) []byte {
	packed := wire.BeginSection(nil, base.ClientID{}, 0)
	for i, op := range operations {
		packed = wire.AppendCall(packed, base.Seq(i), 0, op, "key-00000001", []byte("a value"))
	}
	return packed
}

func statsOf(t *testing.T, c *Calls, now time.Time, operation string) *sharddpb.CallStats {
	for _, stats := range c.Stats(now) {
		if stats.GetOperation() == operation {
			return stats
		}
	}
	t.Fatalf("there are no figures for %q", operation)
	return nil
}

func countSeries(c *Calls) int {
	series := make(chan prometheus.Metric, 10_000)
	c.Collect(series)
	return len(series)
}

func TestEachCallOfAParcelIsTimedUnderItsOwnOperation(t *testing.T) {
	c := kvCalls()
	before := countSeries(c)
	found := c.sharesOf("kv", sectionOf("put", "put", "incr", "made up", "put", "(call)", "incr", "delete"))
	found.answered(time.Millisecond)
	found = c.sharesOf("made up", sectionOf("put"))
	found.answered(time.Millisecond)
	for operation, want := range map[string]string{"put": "3 up to 0.001", "incr": "2 up to 0.001", "delete": "1 up to 0.001", "get": ""} {
		got := ""
		for _, bucket := range statsOf(t, c, time.Now(), operation).GetLatency() {
			if bucket.GetCalls() > 0 {
				got += fmt.Sprint(bucket.GetCalls(), " up to ", bucket.GetUpToSeconds())
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", operation, got, want)
		}
	}
	if after := countSeries(c); after != before {
		t.Errorf("callers' names took the series from %d to %d", before, after)
	}
}

func TestADurationFallsInTheFirstBucketThatHoldsIt(t *testing.T) {
	for took, want := range map[time.Duration]int{0: 0, shortestBucket: 0, shortestBucket + 1: 1, 2 * shortestBucket: 1, 16 * time.Second: 17, time.Hour: durationBuckets} {
		var l latency
		l.observe(took, 1)
		if l.buckets[want].Load() != 1 {
			t.Errorf("%v is not in bucket %d", took, want)
		}
	}
}

func TestRatesForgetWhatTotalsKeep(t *testing.T) {
	c, now := kvCalls(), time.Now()
	pass := func(marks int) {
		for range marks {
			now = now.Add(MarkInterval)
			c.Mark(now)
		}
	}
	pass(keptMarks)
	runs := apply.Runs{Of: c.machines["kv"].Operation([]byte("put"))}
	runs.Ended[wire.OK], runs.Ended[wire.Failed], runs.Ended[wire.Panicked] = 70, 20, 10
	c.ran(&apply.Tally{Handlers: []apply.Runs{runs}})
	for _, rates := range [][2]float64{{10, 3}, {0, 0}} {
		s := statsOf(t, c, now, "put")
		if s.GetCalls() != 100 || s.GetErrors() != 30 || [2]float64{s.GetCallsPerSecond(), s.GetErrorsPerSecond()} != rates {
			t.Errorf("got %v, want the rates %v", s, rates)
		}
		pass(keptMarks)
	}
}

func BenchmarkTimingAParcel(b *testing.B) {
	const calls = 100
	operations := make([]string, calls)
	for i := range operations {
		operations[i] = "put"
	}
	c, packed := kvCalls(), sectionOf(operations...)
	b.ReportAllocs()
	for b.Loop() {
		found := c.sharesOf("kv", packed)
		found.answered(time.Millisecond)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*calls), "ns/call")
}
