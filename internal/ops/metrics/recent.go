package metrics

import (
	"sync"
	"time"

	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// MarkInterval is how often Calls.Mark is to be called.
	MarkInterval = 5 * time.Second
	// keptMarks makes the oldest mark 10 to 15 seconds old.
	keptMarks = 3
)

// window holds earlier readings of the counters, from which recent rates follow without Prometheus.
type window struct {
	mu    sync.Mutex
	marks []mark
}

// mark has a reading for each of Calls.handlers.
type mark struct {
	at       time.Time
	readings []reading
}

type reading struct {
	calls, errors uint64
	latency       [durationBuckets + 1]uint64
}

func (h *handler) read() (r reading) {
	for status := range h.ended {
		count := h.ended[status].Load()
		r.calls += count
		if wire.Status(status) != wire.OK {
			r.errors += count
		}
	}
	for i := range r.latency {
		r.latency[i] = h.latency.buckets[i].Load()
	}
	return r
}

// Mark notes the counters, and forgets the oldest such note.
func (c *Calls) Mark(now time.Time) {
	latest := mark{now, make([]reading, len(c.handlers))}
	for i, h := range c.handlers {
		latest.readings[i] = h.read()
	}
	w := &c.recent
	w.mu.Lock()
	defer w.mu.Unlock()
	w.marks = append(w.marks[max(0, len(w.marks)+1-keptMarks):], latest)
}

// Stats returns the figures of every handler. The rates and latencies are those since the oldest mark.
func (c *Calls) Stats(now time.Time) []*sharddpb.CallStats {
	c.recent.mu.Lock()
	oldest := c.recent.marks[0]
	c.recent.mu.Unlock()
	// The first few calls after a start must not pass for a flood.
	seconds := max(now.Sub(oldest.at), time.Second).Seconds()
	stats := make([]*sharddpb.CallStats, len(c.handlers))
	for i, h := range c.handlers {
		was, is := oldest.readings[i], h.read()
		stats[i] = &sharddpb.CallStats{
			Machine: h.machine, Operation: h.name, Kind: string(h.kind), Calls: is.calls, Errors: is.errors,
			CallsPerSecond: float64(is.calls-was.calls) / seconds, ErrorsPerSecond: float64(is.errors-was.errors) / seconds,
		}
		if is.latency == was.latency {
			continue
		}
		for bucket, calls := range is.latency {
			stats[i].Latency = append(stats[i].Latency, &sharddpb.CallStats_Bucket{UpToSeconds: boundOf(bucket), Calls: calls - was.latency[bucket]})
		}
	}
	return stats
}
