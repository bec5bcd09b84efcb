package load

import (
	"cmp"
	"math"
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// newHistogram returns one that holds any duration to two significant digits, so a percentile is within 1%.
func newHistogram() *hdrhistogram.Histogram { return hdrhistogram.New(1, math.MaxInt64, 2) }

// Tally is the calls that ended in a span of time. Its size is fixed, so that it does not disturb
// the client that it measures.
type Tally struct {
	Elapsed           time.Duration
	Succeeded, Failed uint64
	FirstFailure      string
	// Pause is the longest that a successful call took, or that no call succeeded for. The first
	// shows one shard stalling among many; the second shows a stall that makes calls fail.
	Pause time.Duration
	// Latencies has the successful calls, in a form that can be sent to another process. It may be nil.
	Latencies *hdrhistogram.Snapshot
}

// Add adds a later span.
func (t *Tally) Add(later *Tally) {
	t.Elapsed += later.Elapsed
	t.Succeeded += later.Succeeded
	t.Failed += later.Failed
	t.FirstFailure = cmp.Or(t.FirstFailure, later.FirstFailure)
	t.Pause = max(t.Pause, later.Pause)
	sum := t.histogram()
	sum.Merge(later.histogram())
	t.Latencies = sum.Export()
}

// Percentile returns the latency that p percent of the successful calls stayed within.
func (t *Tally) Percentile(p float64) time.Duration {
	return time.Duration(t.histogram().ValueAtPercentile(p))
}

func (t *Tally) histogram() *hdrhistogram.Histogram {
	if t.Latencies == nil {
		return newHistogram()
	}
	return hdrhistogram.Import(t.Latencies)
}

// counter fills one tally after another. A pause that spans two counts in full, in the later.
type counter struct {
	mu                    sync.Mutex
	tally                 *Tally
	latencies             *hdrhistogram.Histogram
	lapStart, lastSuccess time.Time
}

func newCounter(now time.Time) *counter {
	return &counter{tally: new(Tally), latencies: newHistogram(), lapStart: now, lastSuccess: now}
}

func (c *counter) record(start, end time.Time, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := c.tally
	if err != nil {
		if t.Failed++; t.Failed == 1 {
			t.FirstFailure = err.Error()
		}
		return
	}
	t.Succeeded++
	_ = c.latencies.RecordValue(int64(end.Sub(start))) // The histogram's range holds every duration.
	t.Pause = max(t.Pause, end.Sub(start), end.Sub(c.lastSuccess))
	if end.After(c.lastSuccess) {
		c.lastSuccess = end
	}
}

func (c *counter) lap() *Tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	full, now := c.tally, time.Now()
	full.Elapsed = now.Sub(c.lapStart)
	full.Latencies = c.latencies.Export()
	c.latencies.Reset()
	c.tally, c.lapStart = new(Tally), now
	return full
}
