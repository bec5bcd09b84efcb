package ctl

import (
	"math"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestQuantilesAreWithinOnePercent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := rapid.SliceOfN(rapid.Int64Min(0), 1, 200).Draw(t, "samples")
		var h histogram
		for _, sample := range samples {
			h.add(time.Duration(sample))
		}
		slices.Sort(samples)
		for _, q := range []float64{0.5, 0.99, 1} {
			want := samples[int(math.Ceil(q*float64(len(samples))))-1]
			if got := int64(h.quantile(q)); got < want || got-want > want/100 {
				t.Fatalf("quantile %v is %d, want %d", q, got, want)
			}
		}
	})
}
