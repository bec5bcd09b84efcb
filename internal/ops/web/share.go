package web

import (
	"context"
	"net/http"
)

type shareKey struct{}

// WithShare returns a context that has node.Start give the node's handler to take. It lets
// `shardd dev` keep one port open while its nodes come and go.
func WithShare(ctx context.Context, take func(http.Handler)) context.Context {
	return context.WithValue(ctx, shareKey{}, take)
}

// Share gives handler to whoever asked for it with WithShare.
func Share(ctx context.Context, handler http.Handler) {
	if take, ok := ctx.Value(shareKey{}).(func(http.Handler)); ok {
		take(handler)
	}
}
