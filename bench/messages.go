package main

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// delivered measures a load of messages from its first call until the last message has arrived. The
// warm-up's messages arrive beforehand, so the time measured starts and ends with none on the way.
func (t *trial) delivered(ctx context.Context) (measurement, error) {
	arrived := func(ctx context.Context, _ uint64) error { return t.driver.ReadBack(ctx) }
	if m, err := t.sendAndDrain(ctx, t.opts.warmUp, arrived); err != nil {
		return m, fmt.Errorf("warming up: %w", err)
	}
	m, err := t.sendAndDrain(ctx, t.row.duration, arrived)
	if err == nil && m.calls == 0 {
		err = errors.New("no call succeeded in the time measured")
	}
	return m, err
}

// sendAndDrain runs the row's load for d, and then waits until the messages or changes of all its calls have arrived.
func (t *trial) sendAndDrain(ctx context.Context, d time.Duration, arrived func(ctx context.Context, calls uint64) error) (m measurement, err error) {
	start, stopWatching := time.Now(), watchUsage(t.servers)
	defer func() { m.usage = stopWatching() }()
	if err := t.driver.Start(ctx, t.row.pace); err != nil {
		return m, err
	}
	interrupted := sleep(ctx, d)
	sent, err := t.driver.Stop(ctx)
	if err := errors.Join(interrupted, err); err != nil {
		return m, err
	}
	if sent.Failed > 0 {
		return m, fmt.Errorf("%d calls failed, the first with: %s", sent.Failed, sent.FirstFailure)
	}
	stopped := time.Now()
	if err := arrived(ctx, sent.Succeeded); err != nil {
		return m, fmt.Errorf("waiting for what %d calls set off: %w", sent.Succeeded, err)
	}
	m.calls, m.elapsed, m.drained = sent.Succeeded, time.Since(start), time.Since(stopped)
	m.count(sent)
	return m, nil
}
