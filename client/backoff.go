package client

import (
	"context"
	"time"
)

// The waits between unary attempts, and between polls. The cap is how late the client may notice
// that a cluster is up or an operation is done.
const (
	minPause = 5 * time.Millisecond
	maxPause = 100 * time.Millisecond
)

// backoff is a wait that doubles. The zero value starts at minPause.
type backoff struct{ last time.Duration }

// sleep waits, and reports whether ctx still lasts.
func (b *backoff) sleep(ctx context.Context) bool {
	b.last = min(max(2*b.last, minPause), maxPause)
	select {
	case <-time.After(b.last):
		return true
	case <-ctx.Done():
		return false
	}
}

// expired reports whether ctx has ended. gRPC can notice a deadline a moment before the context
// does, so expired waits that moment out.
func expired(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}
