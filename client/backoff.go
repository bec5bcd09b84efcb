package client

import (
	"context"
	"time"

	"github.com/shardd/shardd/internal/waiting"
)

// backoff returns the waits between the rounds of a unary call, and between polls. The longest is how late
// the client may notice that a cluster is up or an operation is done.
func backoff() waiting.Backoff {
	return waiting.Backoff{Min: 5 * time.Millisecond, Max: 100 * time.Millisecond}
}

// expired reports whether ctx has ended. gRPC can notice a deadline a moment before the context
// does, so expired waits that moment out.
func expired(ctx context.Context) bool {
	if deadline, ok := ctx.Deadline(); ok && !time.Now().Before(deadline) {
		<-ctx.Done()
	}
	return ctx.Err() != nil
}
