package certs

import "context"

// Caller is the verdict on the client of a connection. The zero Caller may do nothing.
type Caller struct {
	Identity
	// Refused is why there is no Identity, in words for the client.
	Refused error
}

type callerKey struct{}

// WithCaller returns a context for what is done inside the process on a caller's behalf.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerFrom returns what WithCaller put in ctx, or the zero Caller.
func CallerFrom(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}
