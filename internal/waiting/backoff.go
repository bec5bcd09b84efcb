package waiting

import (
	"context"
	"iter"
	"time"
)

// Backoff is a wait that starts at Min, and doubles with each failure in a row until it reaches Max.
type Backoff struct{ Min, Max time.Duration }

// After returns the wait after that many failures in a row, which is at least one.
func (b Backoff) After(failures int) time.Duration {
	const maxDoublings = 20 // This keeps the shift from overflowing.
	return min(b.Min<<min(failures-1, maxDoublings), b.Max)
}

// Next returns the wait that follows last, which is zero before the first.
func (b Backoff) Next(last time.Duration) time.Duration { return min(max(2*last, b.Min), b.Max) }

// Attempts drives a loop that retries, and yields the number of attempts so far. The first is made at once,
// even if ctx has ended. The others each follow a wait, and the loop is over when ctx ends during one.
func Attempts(ctx context.Context, b Backoff) iter.Seq[int] {
	return func(yield func(int) bool) {
		for failures := 0; yield(failures); failures++ {
			if !Sleep(ctx, b.After(failures+1)) {
				return
			}
		}
	}
}
