package inject

import "context"

type quickBalancerKey struct{}

// WithQuickBalancer returns a context that makes a node started with it cut the balancer's waits from tens of
// seconds to a few, so that a test of real processes sees it act.
func WithQuickBalancer(ctx context.Context) context.Context {
	return context.WithValue(ctx, quickBalancerKey{}, true)
}

// QuickBalancer reports whether ctx came from WithQuickBalancer.
func QuickBalancer(ctx context.Context) bool { return ctx.Value(quickBalancerKey{}) != nil }
