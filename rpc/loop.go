package rpc

import (
	"context"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/rpc/peer"
)

// ask runs question on the loop and waits for it to call answer, at once or later.
func ask[T any](ctx context.Context, loop peer.Loop, question func(answer func(T, *refusal.Error))) (T, error) {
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
func look[T any](ctx context.Context, loop peer.Loop, question func() (T, *refusal.Error)) (T, error) {
	return ask(ctx, loop, func(answer func(T, *refusal.Error)) { answer(question()) })
}
