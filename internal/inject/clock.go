package inject

import (
	"context"
	"time"
)

type clockKey struct{}

// WithClockOffset returns a context that makes a node started with it, or a client dialled with it, add
// offset to its wall clock. A test can then set a clock wrong, or open stored state as of the day when
// it was written.
func WithClockOffset(ctx context.Context, offset time.Duration) context.Context {
	return context.WithValue(ctx, clockKey{}, offset)
}

// ClockOffset returns what WithClockOffset put in ctx, or zero.
func ClockOffset(ctx context.Context) time.Duration {
	offset, _ := ctx.Value(clockKey{}).(time.Duration)
	return offset
}
