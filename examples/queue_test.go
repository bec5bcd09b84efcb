package examples

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/shardd/shardd/examples/queue"
	"github.com/shardd/shardd/machine/machinetest"
)

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func TestAJobComesBackAfterItsTimeout(t *testing.T) {
	ctx, queues := t.Context(), machinetest.New(t, queue.Machine)
	for _, body := range []string{"first", "second"} {
		id, err := queue.Push.Call(ctx, queues, "q", body)
		is(t, err, nil)
		_, err = queue.Ack.Call(ctx, queues, "q", queue.Receipt{ID: id})
		is(t, err, queue.ErrNotHeld)
	}
	first, err := queue.Pop.Call(ctx, queues, "q", time.Minute)
	is(t, err, nil)
	second, err := queue.Pop.Call(ctx, queues, "q", time.Hour)
	is(t, err, nil)

	popped := make(chan queue.Job)
	go func() {
		job, _ := queue.Pop.Call(ctx, queues, "q", time.Minute)
		popped <- job
	}()
	queues.Advance(time.Minute - time.Millisecond)
	queues.AwaitWaiting(1)
	queues.Advance(time.Millisecond)
	again := <-popped
	if first.Body != "first" || second.Body != "second" || again.ID != first.ID || again.Attempt != 2 {
		t.Fatalf("popped %+v, %+v and %+v", first, second, again)
	}
	_, err = queue.Ack.Call(ctx, queues, "q", first.Receipt)
	is(t, err, queue.ErrNotHeld)
	_, err = queue.Ack.Call(ctx, queues, "q", again.Receipt)
	is(t, err, nil)
	if left, err := queue.Len.Call(ctx, queues, "q", struct{}{}); err != nil || left != 1 {
		t.Errorf("got %d jobs, %v; want 1", left, err)
	}
}

func TestEveryJobIsAcknowledgedOnceThoughWorkersDropSome(t *testing.T) {
	t.Parallel()
	const jobs, timeout = 20, 3 * time.Second
	machinetest.Simulate(t, queue.Machine, func(t *testing.T, c *machinetest.Cluster) {
		working, stop := context.WithCancel(t.Context())
		defer stop()
		delivered, done := map[queue.Receipt]bool{}, map[string]bool{}
		work := func() {
			for {
				job, err := queue.Pop.Call(working, c, "q", timeout)
				if working.Err() != nil {
					return
				}
				if err != nil || delivered[job.Receipt] {
					t.Fatalf("popped %+v twice, or with error %v", job, err)
				}
				if delivered[job.Receipt] = true; len(delivered)%4 == 0 {
					continue // as if the worker had died
				}
				if _, err = queue.Ack.Call(t.Context(), c, "q", job.Receipt); errors.Is(err, queue.ErrNotHeld) {
					continue // a fault outlasted the timeout
				}
				if err != nil || done[job.Body] {
					t.Fatalf("acknowledged %+v twice, or with error %v", job, err)
				}
				if done[job.Body] = true; len(done) == jobs {
					stop()
				}
			}
		}
		for range 3 {
			c.Go(work)
		}
		for i := range jobs {
			_, err := queue.Push.Call(t.Context(), c, "q", fmt.Sprint("job ", i))
			is(t, err, nil)
		}
		c.Wait()
		if left, err := queue.Len.Call(t.Context(), c, "q", struct{}{}); err != nil || left != 0 {
			t.Errorf("got %d jobs, %v; want none", left, err)
		}
	})
}
