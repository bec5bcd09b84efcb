package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/shardd/shardd/bench/load"
)

// window is the part of a load that is measured.
type window struct {
	*trial
	// calls is all that ended after the warm-up.
	calls load.Tally
}

// underLoad runs measure once a load has warmed up. The rate and the usage are those that measure
// returns. Latencies, the pause and failures are of every call until the last has ended.
func (t *trial) underLoad(ctx context.Context, pace load.Pace, warmUp time.Duration, measure func(*window) (measurement, error)) (m measurement, err error) {
	if err := t.driver.Start(ctx, pace); err != nil {
		return m, err
	}
	before, w := &window{trial: t}, &window{trial: t}
	if _, err = before.lapFor(ctx, warmUp); err == nil {
		m, err = measure(w)
	}
	last, stopErr := t.driver.Stop(ctx)
	if err = cmp.Or(err, stopErr); err != nil {
		return m, err
	}
	w.calls.Add(last)
	m.count(&w.calls)

	// Only a stopped server or an overload excuses a failed call, and only if the client never promised to hide it.
	excused := !t.system.retries() && (t.row.shape.faulty || pace.Rate > 0)
	if failed := before.calls.Failed + w.calls.Failed; failed > 0 && !excused {
		return m, fmt.Errorf("%d calls failed, the first with: %s", failed, cmp.Or(before.calls.FirstFailure, w.calls.FirstFailure))
	}
	if w.calls.Succeeded == 0 {
		return m, errors.New("no call succeeded in the time measured")
	}
	return m, nil
}

// lap runs f, and measures the calls that have ended since the last lap.
func (w *window) lap(ctx context.Context, f func() error) (measurement, error) {
	stopWatching := watchUsage(w.servers)
	err := f()
	m := measurement{usage: stopWatching()}
	tally, lapErr := w.driver.Lap(ctx)
	if err = cmp.Or(err, lapErr); err != nil {
		return m, err
	}
	w.calls.Add(tally)
	m.calls, m.elapsed = tally.Succeeded, tally.Elapsed
	m.count(tally)
	return m, nil
}

func (w *window) lapFor(ctx context.Context, d time.Duration) (measurement, error) {
	return w.lap(ctx, func() error { return sleep(ctx, d) })
}

// lapDisturbed measures the row's disturbance, and goes on until calls succeed again. It first lets
// the replies arrive that were on their way when a server stopped.
func (w *window) lapDisturbed(ctx context.Context) (measurement, error) {
	m, err := w.lap(ctx, func() error { return w.row.disturb(ctx, w.cluster) })
	if err != nil {
		return m, err
	}
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	settling, err := w.lapFor(ctx, settleTime)
	aftermath := []measurement{m, settling}
	for recovered := false; err == nil && !recovered; {
		var next measurement
		next, err = w.lapFor(ctx, pollPeriod)
		aftermath, recovered = append(aftermath, next), next.calls > 0
	}
	if err != nil {
		return m, fmt.Errorf("waiting for writes to succeed again: %w", err)
	}
	if w.row.shape.faulty {
		return combine(aftermath), nil // a signal takes no time to speak of
	}
	return m, nil
}

// combine is the rate, the usage and the log's largest size over consecutive laps.
func combine(laps []measurement) (m measurement) {
	for _, lap := range laps {
		m.calls += lap.calls
		m.elapsed += lap.elapsed
		m.serverCPU += lap.serverCPU
		m.clientCPU += lap.clientCPU
		m.peakMemory = max(m.peakMemory, lap.peakMemory)
		m.logBytes = max(m.logBytes, lap.logBytes)
	}
	return m
}
