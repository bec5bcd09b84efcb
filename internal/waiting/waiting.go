// Package waiting holds the ways in which a goroutine waits: for a time, for longer after each failure, or
// for another goroutine's signal.
package waiting

import (
	"context"
	"time"
)

// Sleep waits for d, and reports whether ctx is still live.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// Signal wakes the one goroutine that receives from it. Raising it twice before that goroutine looks is
// the same as raising it once.
type Signal chan struct{}

// NewSignal returns a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
