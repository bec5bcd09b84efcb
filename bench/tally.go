package main

import (
	"math"
	"math/bits"
	"sync"
	"time"
)

// precisionBits gives each doubling of latency 128 buckets, so a percentile is within 1%.
const precisionBits = 7

// tally counts the calls that end after it was made. Its size is fixed, so that it does not
// disturb the client that it measures. Its results are read once the calls have stopped.
type tally struct {
	mu       sync.Mutex
	buckets  [64 << precisionBits]uint64
	calls    uint64
	failed   uint64
	firstErr error
	lastEnd  time.Time
	// pause is the longest that a successful call took, or that no call succeeded for. The first
	// shows one shard stalling among many; the second shows a stall that makes calls fail.
	pause time.Duration
}

func newTally(now time.Time) *tally { return &tally{lastEnd: now} }

func (t *tally) record(start, end time.Time, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if err != nil {
		if t.failed++; t.firstErr == nil {
			t.firstErr = err
		}
		return
	}
	t.calls++
	t.buckets[bucketOf(end.Sub(start))]++
	t.pause = max(t.pause, end.Sub(start), end.Sub(t.lastEnd))
	if end.After(t.lastEnd) {
		t.lastEnd = end
	}
}

// succeeded may be called while calls go on.
func (t *tally) succeeded() uint64 {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.calls
}

// percentile returns the latency that p percent of the successful calls stayed within.
func (t *tally) percentile(p float64) time.Duration {
	rank := uint64(math.Ceil(float64(t.calls) * p / 100))
	var seen uint64
	for i, n := range t.buckets[:] {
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
