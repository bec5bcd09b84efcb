package rpc

import (
	"context"
	"time"

	"github.com/shardd/shardd/internal/refusal"
)

// Loop is the one goroutine that may touch a node's host and controller.
type Loop interface {
	// Post has the loop run f, after all that was posted before. It does not block. A loop that
	// stops runs nothing more, so the node ends every call before it stops its loop.
	Post(f func())
}

// ask runs question on the loop and waits for it to call answer, at once or later.
func ask[T any](ctx context.Context, loop Loop, question func(answer func(T, *refusal.Error))) (T, error) {
	type outcome struct {
		value   T
		refused *refusal.Error
	}
	answered := make(chan outcome, 1)
	loop.Post(func() {
		question(func(value T, refused *refusal.Error) { answered <- outcome{value, refused} })
	})
	select {
	case o := <-answered:
		if o.refused != nil {
			return o.value, o.refused
		}
		return o.value, nil
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}

// look is ask for a question that is answered at once.
func look[T any](ctx context.Context, loop Loop, question func() (T, *refusal.Error)) (T, error) {
	return ask(ctx, loop, func(answer func(T, *refusal.Error)) { answer(question()) })
}

// signal wakes one goroutine. Raising it twice before that goroutine looks is the same as once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// pause waits for d, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
