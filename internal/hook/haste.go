package hook

import "context"

type hasteKey struct{}

// WithHaste returns a context that makes a node started with it cut the balancer's waits from tens of
// seconds to a few, so that a test of real processes sees it act.
func WithHaste(ctx context.Context) context.Context { return context.WithValue(ctx, hasteKey{}, true) }

// Hasty reports whether ctx came from WithHaste.
func Hasty(ctx context.Context) bool { return ctx.Value(hasteKey{}) != nil }
