package lock

import (
	"context"
	"sync"
	"time"
)

// HeldUntil takes the context that [Locks.Run] gave its work, and returns when that context ends
// unless the lock is renewed first. The lock expires no sooner than a tenth of its TTL after that.
// changed is closed when the time is no longer the latest, because the lock was renewed or lost.
//
// It is for work that must stop on time even if this process is paused or killed. For any other
// context it returns the zero time and a nil channel.
func HeldUntil(ctx context.Context) (deadline time.Time, changed <-chan struct{}) {
	t, ok := ctx.Value(tenureKey{}).(*tenure)
	if !ok {
		return time.Time{}, nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.deadline, t.changed
}

type tenureKey struct{}

// tenure is how long a running work may count on its lock.
type tenure struct {
	mu       sync.Mutex
	deadline time.Time
	changed  chan struct{}
}

func newTenure(deadline time.Time) *tenure {
	return &tenure{deadline: deadline, changed: make(chan struct{})}
}

func (t *tenure) set(deadline time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.changed)
	t.deadline, t.changed = deadline, make(chan struct{})
}
