package inject

import "context"

type noDigestsKey struct{}

// WithoutDigests returns a context that stops a node started with it from comparing its shards'
// digests, so that a test can make replicas differ and see what else notices.
func WithoutDigests(ctx context.Context) context.Context {
	return context.WithValue(ctx, noDigestsKey{}, true)
}

// NoDigests reports whether ctx came from WithoutDigests.
func NoDigests(ctx context.Context) bool { return ctx.Value(noDigestsKey{}) != nil }
