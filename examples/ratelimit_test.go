package examples

import (
	"math"
	"testing"
	"time"

	"github.com/shardd/shardd/examples/ratelimit"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/machinetest"
)

func TestABucketRefillsAndIsThenForgotten(t *testing.T) {
	buckets, limit := machinetest.New(t, ratelimit.Machine), ratelimit.Limit{Burst: 2, Every: time.Minute}
	for i, step := range []struct {
		after time.Duration
		want  ratelimit.Verdict
	}{
		{0, ratelimit.Verdict{Allowed: true, Left: 1}},
		{0, ratelimit.Verdict{Allowed: true}},
		{20 * time.Second, ratelimit.Verdict{RetryAfter: 40 * time.Second}},
		{40 * time.Second, ratelimit.Verdict{Allowed: true}},
		{time.Hour, ratelimit.Verdict{Allowed: true, Left: 1}},
	} {
		buckets.Advance(step.after)
		if got, err := ratelimit.Take.Call(t.Context(), buckets, "alice", limit); err != nil || got != step.want {
			t.Errorf("step %d: got %+v, %v; want %+v", i, got, err, step.want)
		}
	}
	buckets.Advance(time.Minute)
	for row, err := range buckets.Scan(t.Context(), machine.ScanRequest{}) {
		t.Errorf("a full bucket is still stored: %q, %v", row.Key, err)
	}
	for _, bad := range []ratelimit.Limit{{}, {Burst: 1, Every: 60}, {Burst: -1, Every: time.Second}, {Burst: math.MaxInt, Every: time.Second}} {
		_, err := ratelimit.Take.Call(t.Context(), buckets, "alice", bad)
		is(t, err, ratelimit.ErrLimit)
	}
}

func TestRacingCallersShareOneBurst(t *testing.T) {
	t.Parallel()
	machinetest.Simulate(t, ratelimit.Machine, func(t *testing.T, c *machinetest.Cluster) {
		allowed := 0
		for range 30 {
			c.Go(func() {
				c.Sleep(time.Second)
				verdict, err := ratelimit.Take.Call(t.Context(), c, "alice", ratelimit.Limit{Burst: 20, Every: time.Hour})
				if is(t, err, nil); verdict.Allowed {
					allowed++
				}
			})
		}
		if c.Wait(); allowed != 20 {
			t.Errorf("%d calls were allowed, want 20", allowed)
		}
	})
}
