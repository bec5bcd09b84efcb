package lock

import (
	"context"
	"time"

	"github.com/shardd/shardd/machine"
)

// tidyTime is how long a call may outlast its context, to give up a place in a queue or a lock.
// Failing that, the machine does it later.
const tidyTime = 2 * time.Second

// Locks calls the lock machine in one space. It is as safe for concurrent use as its Caller.
type Locks struct {
	caller machine.Caller
}

// NewLocks returns the Locks of a space that the lock machine serves.
func NewLocks(caller machine.Caller) *Locks { return &Locks{caller: caller} }

// Acquire waits its turn for the lock, takes it for ttl, and returns its fencing token. If ctx ends
// first, it takes up to two seconds more to leave the queue. It fails with ErrTTL or ErrQueueFull.
//
// Nothing renews the lock: see [Locks.Run].
func (l *Locks) Acquire(ctx context.Context, name string, ttl time.Duration) (uint64, error) {
	held, err := l.acquire(ctx, name, ttl)
	return held.token, err
}

// TryAcquire is Acquire, but fails with ErrHeld where that would wait.
func (l *Locks) TryAcquire(ctx context.Context, name string, ttl time.Duration, opts ...machine.Option) (uint64, error) {
	return acquireCommand.Call(ctx, l.caller, name, terms{TTL: lifetime(ttl)}, opts...)
}

// Renew starts the lock's TTL again, or fails with ErrNotHeld.
func (l *Locks) Renew(ctx context.Context, name string, token uint64, opts ...machine.Option) error {
	_, err := renewCommand.Call(ctx, l.caller, name, token, opts...)
	return err
}

// Release frees the lock, or fails with ErrNotHeld.
func (l *Locks) Release(ctx context.Context, name string, token uint64, opts ...machine.Option) error {
	_, err := releaseCommand.Call(ctx, l.caller, name, token, opts...)
	return err
}

// Status returns the lock's holder and the number of its waiters.
func (l *Locks) Status(ctx context.Context, name string, opts ...machine.Option) (Status, error) {
	return statusQuery.Call(ctx, l.caller, name, none{}, opts...)
}

// lease is a lock as its holder knows it.
type lease struct {
	name  string
	token uint64
	ttl   time.Duration
	// asked is from before the request that last started the TTL, so the TTL started no earlier.
	asked time.Time
}

func (l *Locks) acquire(ctx context.Context, name string, ttl time.Duration) (lease, error) {
	// A command that was cut off might leave a ticket or a token that nobody knows of.
	lingering, cancel := linger(ctx)
	defer cancel()
	if ctx.Err() != nil {
		cancel()
	}
	arg := claim{TTL: lifetime(ttl)}
	for {
		asked := time.Now()
		got, err := queueCommand.Call(lingering, l.caller, name, arg)
		if got.Token != 0 {
			return lease{name: name, token: got.Token, ttl: ttl, asked: asked}, nil
		}
		if err == nil {
			arg.Ticket = got.Ticket
			_, err = awaitQuery.Call(ctx, l.caller, name, arg.Ticket)
		}
		if err != nil {
			if arg.Ticket != 0 {
				_, _ = leaveCommand.Call(lingering, l.caller, name, arg.Ticket)
			}
			return lease{}, err
		}
	}
}

// linger returns a context that ends tidyTime after ctx does, or when it is cancelled, with ctx's cause.
func linger(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, end := context.WithCancelCause(context.WithoutCancel(ctx))
	finish := func() { end(context.Cause(ctx)) }
	stop := context.AfterFunc(ctx, func() {
		timer := time.AfterFunc(tidyTime, finish)
		context.AfterFunc(lingering, func() { timer.Stop() })
	})
	return lingering, func() {
		stop()
		finish()
	}
}
