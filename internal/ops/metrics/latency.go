package metrics

import (
	"math/bits"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// latency is a histogram with the buckets of durations. Unlike Prometheus's own, it takes many equal observations at
// the cost of one.
type latency struct {
	// buckets ends with one that has no bound.
	buckets [durationBuckets + 1]atomic.Uint64
	micros  atomic.Uint64
}

func (l *latency) observe(took time.Duration, calls uint64) {
	bucket := bits.Len64(uint64(max(took-1, 0) / shortestBucket))
	l.buckets[min(bucket, durationBuckets)].Add(calls)
	l.micros.Add(calls * uint64(took.Microseconds()))
}

// boundOf returns a bucket's upper bound in seconds, or zero for the last.
func boundOf(bucket int) float64 {
	if bucket == durationBuckets {
		return 0
	}
	return (shortestBucket << bucket).Seconds()
}

func (l *latency) metric(description *prometheus.Desc, labels ...string) prometheus.Metric {
	var count uint64
	upTo := make(map[float64]uint64, durationBuckets)
	for i := range durationBuckets {
		count += l.buckets[i].Load()
		upTo[boundOf(i)] = count
	}
	count += l.buckets[durationBuckets].Load()
	return prometheus.MustNewConstHistogram(description, count, float64(l.micros.Load())/1e6, upTo, labels...)
}
