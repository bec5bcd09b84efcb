package machine

import (
	"context"
	"fmt"

	"github.com/shardd/shardd/internal/calling"
)

// Call runs the command on key, at most once, and returns the handler's result or error.
func (c *Command[A, R]) Call(ctx context.Context, caller Caller, key string, arg A, opts ...Option) (R, error) {
	return c.op.call(ctx, caller, key, arg, opts)
}

// Call runs the query on key, and returns the handler's result or error. It is linearizable unless
// [Read] says otherwise.
func (q *Query[A, R]) Call(ctx context.Context, caller Caller, key string, arg A, opts ...Option) (R, error) {
	return q.op.call(ctx, caller, key, arg, opts)
}

func (o *operation[A, R]) call(ctx context.Context, caller Caller, key string, arg A, opts []Option) (none R, _ error) {
	req, err := o.request(arg, opts)
	if err != nil {
		return none, err
	}
	req.Key = key
	data, err := caller.Call(ctx, req)
	if err != nil {
		return none, err
	}
	return o.answer(data)
}

// request returns a Request that lacks only its key.
func (o *operation[A, R]) request(arg A, opts []Option) (Request, error) {
	options, err := calling.OptionsOf(opts)
	if err != nil {
		return Request{}, fmt.Errorf("%w: %w", calling.ErrNotApplied, err)
	}
	req := Request{Machine: o.machine.Name(), Operation: o.name, Query: o.query, IdempotencyKey: options.IdempotencyKey}
	if o.query {
		req.Read = Consistency(options.Read)
	}
	switch {
	case req.Read > Lease:
		return Request{}, fmt.Errorf("%w: %v is not Linearizable, Lease, Log or Stale", calling.ErrNotApplied, req.Read)
	case o.query && req.IdempotencyKey != "":
		return Request{}, fmt.Errorf("%w: %q is a query, and only a command takes an idempotency key", calling.ErrNotApplied, o.name)
	}
	req.Argument, err = o.argument.encode(arg)
	if err != nil {
		return Request{}, fmt.Errorf("%w: the argument of %q cannot be encoded: %w", calling.ErrNotApplied, o.name, err)
	}
	return req, nil
}

// answer decodes a result on the client. If that fails for a command, it has run all the same.
func (o *operation[A, R]) answer(data []byte) (none R, _ error) {
	result, err := o.decodeResult(data)
	switch {
	case err == nil:
		return result, nil
	case o.query:
		return none, fmt.Errorf("%w: %w", calling.ErrNotApplied, err)
	default:
		return none, fmt.Errorf("%w: the command ran, but %w", calling.ErrUnknownOutcome, err)
	}
}
