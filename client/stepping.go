package client

import (
	"context"

	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/internal/txn/blocking"
)

// stepping is a loop as a transaction or a reader of changes sees it.
type stepping struct{ *loop }

func (t stepping) Start(call *route.Call) {
	t.stirred = true
	t.router.Start(call)
}

func (t stepping) Abandon(call *route.Call, reason error) {
	t.stirred = true
	t.router.Abandon(call, reason)
}

func (t stepping) Ended(ctx context.Context) error {
	if ctx.Err() == nil {
		return nil
	}
	return ended(ctx)
}

func (t stepping) Do(ctx context.Context, step blocking.Step) error {
	done := make(chan struct{}, 1)
	// abandon belongs to the loop's goroutine.
	var abandon func(error)
	early := t.Ended(ctx)
	begin := func() {
		abandon = step(func() { done <- struct{}{} })
		if early != nil {
			abandon(early)
		}
	}
	if !t.inbox.put(event{run: begin}) {
		return errClosed
	}
	select {
	case <-done:
	case <-ctx.Done():
		t.post(func() { abandon(ended(ctx)) })
		<-done
	}
	return nil
}
