// Package pager lends a node its own client's way of reading one page of a scan. A node serves scans a page at a
// time, so it must hold the route.Scan itself, which the client's iterators hide.
package pager

import (
	"context"

	"github.com/shardd/shardd/internal/route"
)

// Func carries out one route.Page request.
type Func func(context.Context, *route.Request) route.Outcome

type key struct{}

// Into returns a context that has client.Dial store the client's Func in to.
func Into(ctx context.Context, to *Func) context.Context { return context.WithValue(ctx, key{}, to) }

// Share gives page to whoever asked for it with Into.
func Share(ctx context.Context, page Func) {
	if to, ok := ctx.Value(key{}).(*Func); ok {
		*to = page
	}
}
