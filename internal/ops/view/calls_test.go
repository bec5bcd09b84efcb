package view

import (
	"math"
	"testing"

	sharddpb "github.com/shardd/shardd/proto"
)

func TestQuantilesAreReadFromBuckets(t *testing.T) {
	for _, c := range []struct {
		calls       [4]uint64
		median, p99 float64
	}{
		{[4]uint64{}, 0, 0},
		{[4]uint64{0, 100, 0, 0}, 1.5, 1.99},
		{[4]uint64{50, 0, 50, 0}, 1, 3.96},
		{[4]uint64{0, 0, 0, 5}, 4, 4},
	} {
		stats := new(sharddpb.CallStats)
		for i, bound := range []float64{1, 2, 4, 0} {
			stats.Latency = append(stats.Latency, &sharddpb.CallStats_Bucket{UpToSeconds: bound, Calls: c.calls[i]})
		}
		if got := ofCallStats(stats); math.Abs(got.MedianSeconds-c.median)+math.Abs(got.P99Seconds-c.p99) > 1e-9 {
			t.Errorf("%v: got %v and %v, want %v and %v", c.calls, got.MedianSeconds, got.P99Seconds, c.median, c.p99)
		}
	}
}
