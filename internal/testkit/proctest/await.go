package proctest

import (
	"context"
	"fmt"
	"time"
)

const pollInterval = 20 * time.Millisecond

// Await calls check until it returns nil. If ctx ends first, the error says what was still amiss.
func Await(ctx context.Context, what string, check func() error) error {
	var amiss error
	for {
		err := check()
		if err == nil {
			return nil
		}
		// A check that ctx cut short says less than the one before it.
		if amiss == nil || ctx.Err() == nil {
			amiss = err
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s (%w): %w", what, context.Cause(ctx), amiss)
		}
	}
}
