package main

import (
	"context"
	"sync"
	"time"
)

// pollPeriod is how often a cluster is asked whether it is ready.
const pollPeriod = 50 * time.Millisecond

// poll repeats try, giving it timeout each time, until it succeeds or ctx ends.
func poll(ctx context.Context, timeout time.Duration, try func(context.Context) error) error {
	for {
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := try(attempt)
		if cancel(); err == nil || sleep(ctx, pollPeriod) != nil {
			return err
		}
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// every calls f once a period, until stop is called. stop waits for a call that has begun.
func every(period time.Duration, f func()) (stop func()) {
	done := make(chan struct{})
	var running sync.WaitGroup
	running.Go(func() {
		for ticks := time.Tick(period); ; {
			select {
			case <-ticks:
				f()
			case <-done:
				return
			}
		}
	})
	return func() {
		close(done)
		running.Wait()
	}
}
