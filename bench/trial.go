package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/shardd/shardd/bench/load"
)

const (
	startTimeout = time.Minute
	// recoveryTimeout bounds the wait for a write to succeed after a disturbance.
	recoveryTimeout = time.Minute
	// settleTime is how long the load goes on after a disturbance, to catch its after-effects.
	settleTime = 2 * time.Second
)

// measurement is the outcome of one run, or of one part of it.
type measurement struct {
	calls, failed   uint64
	elapsed         time.Duration
	p50, p99, pause time.Duration
	usage
	// created and restarted are how long idle shards took until each had a leader.
	created, restarted time.Duration
	// drained is how long it took, after the last call, to see that every message had arrived.
	drained time.Duration
	// lag is the p99 of the time from a write's acknowledgement to its reader.
	lag time.Duration
	// For the move of a large shard: its size, the disk's MiB a second, the calls a second before,
	// and the rise in memory when it is moved with no other load.
	movedMiB             int
	diskRate, rateBefore float64
	moveRise             uint64
	// series is the parts of a run that has them: rates offered, or spans of time.
	series   []measurement
	offered  int
	logBytes int64
}

// count takes the figures that do not depend on the time measured.
func (m *measurement) count(tally *load.Tally) {
	m.p50, m.p99, m.pause, m.failed = tally.Percentile(50), tally.Percentile(99), tally.Pause, tally.Failed
}

// runTrial runs one row once, on a new cluster. If it fails, the servers' logs are kept.
func runTrial(ctx context.Context, opts *options, r row, s system) (measurement, error) {
	dir, err := os.MkdirTemp(opts.dir, s.name()+"-"+r.id+"-")
	if err != nil {
		return measurement{}, err
	}
	limit := opts.patience + r.duration
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("not done after %v: raise -patience to wait longer", limit))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	t := &trial{opts: opts, row: r, system: s, servers: &servers{binary: binaryPath(opts, s), dir: dir, fail: fail}}
	m, err := t.run(ctx)
	if cause := context.Cause(ctx); cause != nil && !errors.Is(err, cause) {
		err = errors.Join(cause, err)
	}
	if err = errors.Join(err, t.servers.close()); err != nil {
		return m, fmt.Errorf("%w (the servers' logs are in %s)", err, dir)
	}
	return m, os.RemoveAll(dir)
}

type trial struct {
	opts    *options
	row     row
	system  system
	servers *servers
	cluster cluster
	driver  load.Driver
}

func (t *trial) run(ctx context.Context) (m measurement, err error) {
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	t.cluster, err = t.system.start(starting, t.servers, t.row.shape)
	cancel()
	if err != nil {
		return m, fmt.Errorf("starting: %w", err)
	}
	defer t.cluster.Close()
	t.driver = t.cluster.driver()
	if err := t.driver.Open(ctx, t.row.data); err != nil {
		return m, fmt.Errorf("filling: %w", err)
	}
	if m, err = t.row.measure(t, ctx); err != nil || !stores(t.system) {
		return m, err
	}
	return m, t.driver.ReadBack(ctx)
}

// relaunch starts the killed servers again, and returns once every shard has a leader.
func (t *trial) relaunch(ctx context.Context) error {
	if err := t.servers.relaunch(); err != nil {
		return err
	}
	if err := t.cluster.(sharder).awaitLeaders(ctx); err != nil {
		return fmt.Errorf("waiting for leaders after the restart: %w", err)
	}
	return nil
}

// closedLoop measures the row's load for the row's time.
func (t *trial) closedLoop(ctx context.Context) (measurement, error) {
	return t.underLoad(ctx, t.row.pace, t.opts.warmUp, func(w *window) (measurement, error) { return w.lapFor(ctx, t.row.duration) })
}

// disturbed measures the row's load through a disturbance.
func (t *trial) disturbed(ctx context.Context) (measurement, error) {
	return t.underLoad(ctx, t.row.pace, t.opts.warmUp, func(w *window) (measurement, error) { return w.lapDisturbed(ctx) })
}
