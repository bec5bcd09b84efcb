package hook

import (
	"context"
	"time"
)

type clockKey struct{}

// WithClockOffset returns a context that makes a node started with it add offset to the time that its
// shards go by, so that a test can open stored state as of the day when it was written.
func WithClockOffset(ctx context.Context, offset time.Duration) context.Context {
	return context.WithValue(ctx, clockKey{}, offset)
}

// ClockOffset returns what WithClockOffset put in ctx, or zero.
func ClockOffset(ctx context.Context) time.Duration {
	offset, _ := ctx.Value(clockKey{}).(time.Duration)
	return offset
}
