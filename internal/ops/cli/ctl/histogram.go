package ctl

import (
	"math"
	"math/bits"
	"sync/atomic"
	"time"
)

// precisionBits gives each doubling of latency 128 buckets, so a quantile is right to within 1%.
const precisionBits = 7

// histogram counts latencies in fixed memory. It is safe for concurrent use.
type histogram struct {
	buckets [(64 - precisionBits) << precisionBits]atomic.Uint64
	longest atomic.Int64
}

func (h *histogram) add(d time.Duration) {
	shift := max(bits.Len64(uint64(d))-precisionBits-1, 0)
	h.buckets[shift<<precisionBits+int(d>>shift)].Add(1)
	for {
		if seen := h.longest.Load(); int64(d) <= seen || h.longest.CompareAndSwap(seen, int64(d)) {
			return
		}
	}
}

func (h *histogram) count() (n uint64) {
	for i := range h.buckets {
		n += h.buckets[i].Load()
	}
	return n
}

// quantile returns a latency that the fraction q of the samples do not exceed.
func (h *histogram) quantile(q float64) time.Duration {
	rank, longest := uint64(math.Ceil(q*float64(h.count()))), time.Duration(h.longest.Load())
	var seen uint64
	for i := range h.buckets {
		seen += h.buckets[i].Load()
		if seen >= rank {
			shift := max(i>>precisionBits-1, 0)
			return min(time.Duration(i-shift<<precisionBits+1)<<shift-1, longest)
		}
	}
	return longest
}
