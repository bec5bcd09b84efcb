package tracecontext

import (
	"context"

	"google.golang.org/grpc/metadata"
)

type key struct{}

// With returns a context whose calls belong to a trace or, if c is nil, to none.
func With(ctx context.Context, c *Context) context.Context {
	if c == nil && From(ctx) == nil {
		return ctx
	}
	return context.WithValue(ctx, key{}, c)
}

// From returns what With put in ctx, or nil.
func From(ctx context.Context) *Context {
	c, _ := ctx.Value(key{}).(*Context)
	return c
}

// Incoming gives the context of an RPC the trace that its metadata names, if it names one.
func Incoming(ctx context.Context) context.Context {
	parents := metadata.ValueFromIncomingContext(ctx, ParentHeader)
	if len(parents) == 0 {
		return ctx
	}
	return With(ctx, Parse(parents, metadata.ValueFromIncomingContext(ctx, StateHeader)))
}

// Outgoing names the context's trace, if it has one, in the metadata of the RPCs that are made with it.
func Outgoing(ctx context.Context) context.Context {
	c := From(ctx)
	if c == nil {
		return ctx
	}
	// The caller may have set these headers too, and a traceparent that is repeated is void.
	headers, _ := metadata.FromOutgoingContext(ctx)
	headers = metadata.Join(headers)
	headers.Set(ParentHeader, c.Parent())
	headers.Delete(StateHeader)
	if c.State != "" {
		headers.Set(StateHeader, c.State)
	}
	return metadata.NewOutgoingContext(ctx, headers)
}
