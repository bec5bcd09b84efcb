package load

import (
	"cmp"
	"math"
	"math/bits"
	"sync"
	"time"
)

// precisionBits gives each doubling of latency 128 buckets, so a percentile is within 1%.
const precisionBits = 7

// Tally is the calls that ended in a span of time. Its size is fixed, so that it does not disturb
// the client that it measures.
type Tally struct {
	Elapsed           time.Duration
	Succeeded, Failed uint64
	FirstFailure      string
	// Pause is the longest that a successful call took, or that no call succeeded for. The first
	// shows one shard stalling among many; the second shows a stall that makes calls fail.
	Pause   time.Duration
	Buckets [64 << precisionBits]uint64
}

// Add adds a later span.
func (t *Tally) Add(later *Tally) {
	t.Elapsed += later.Elapsed
	t.Succeeded += later.Succeeded
	t.Failed += later.Failed
	t.FirstFailure = cmp.Or(t.FirstFailure, later.FirstFailure)
	t.Pause = max(t.Pause, later.Pause)
	for i, n := range later.Buckets[:] {
		t.Buckets[i] += n
	}
}

// Percentile returns the latency that p percent of the successful calls stayed within.
func (t *Tally) Percentile(p float64) time.Duration {
	rank := uint64(math.Ceil(float64(t.Succeeded) * p / 100))
	var seen uint64
	for i, n := range t.Buckets[:] {
		if seen += n; seen >= rank {
			return bucketStart(i)
		}
	}
	return 0
}

func bucketOf(d time.Duration) int {
	shift := max(bits.Len64(uint64(d))-1-precisionBits, 0)
	return shift<<precisionBits + int(d>>shift)
}

func bucketStart(i int) time.Duration {
	shift := max(i>>precisionBits-1, 0)
	return time.Duration(i-shift<<precisionBits) << shift
}

// counter fills one tally after another. A pause that spans two counts in full, in the later.
type counter struct {
	mu                    sync.Mutex
	tally                 *Tally
	lapStart, lastSuccess time.Time
}

func newCounter(now time.Time) *counter {
	return &counter{tally: new(Tally), lapStart: now, lastSuccess: now}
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
	t.Buckets[bucketOf(end.Sub(start))]++
	t.Pause = max(t.Pause, end.Sub(start), end.Sub(c.lastSuccess))
	if end.After(c.lastSuccess) {
		c.lastSuccess = end
	}
}

func (c *counter) lap() *Tally {
	next := new(Tally)
	c.mu.Lock()
	defer c.mu.Unlock()
	full, now := c.tally, time.Now()
	full.Elapsed = now.Sub(c.lapStart)
	c.tally, c.lapStart = next, now
	return full
}
