package inject

import (
	"context"

	"github.com/shardd/shardd/internal/base"
)

type firstVersionKey struct{}

// WithFirstClusterVersion returns a context that keeps the cluster of a node started with it at its first version.
// Every replica then runs every command, so a test can make replicas differ.
func WithFirstClusterVersion(ctx context.Context) context.Context {
	return context.WithValue(ctx, firstVersionKey{}, true)
}

// ClusterVersion returns the highest cluster version that a node started with ctx announces.
func ClusterVersion(ctx context.Context) base.ClusterVersion {
	if ctx.Value(firstVersionKey{}) != nil {
		return base.ClusterV1
	}
	return base.NewestClusterVersion
}
