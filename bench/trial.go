package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
)

const (
	startTimeout = time.Minute
	// trialTimeout, with the time that is measured, bounds a run.
	trialTimeout = 15 * time.Minute
	// recoveryTimeout bounds the wait for a write to succeed after a disturbance.
	recoveryTimeout = time.Minute
	// settleTime is how long the load goes on after a disturbance, to catch its after-effects.
	settleTime = 2 * time.Second
	// ballastValueBytes is the size of the values that make a shard large.
	ballastValueBytes = 16 << 10
)

// measurement is the outcome of one run.
type measurement struct {
	calls, failed   uint64
	elapsed         time.Duration
	p50, p99, pause time.Duration
	usage
	// created and restarted are how long idle shards took until each had a leader.
	created, restarted time.Duration
	// For the move of a large shard: its size, the disk's MiB a second, and the calls a second before.
	movedMiB             int
	diskRate, rateBefore float64
}

// runTrial runs one row once, on a new cluster. If it fails, the servers' logs are kept.
func runTrial(ctx context.Context, opts *options, r row, s system) (measurement, error) {
	dir, err := os.MkdirTemp(opts.dir, s.name()+"-"+r.id+"-")
	if err != nil {
		return measurement{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout+opts.duration)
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
}

func (t *trial) run(ctx context.Context) (m measurement, err error) {
	var diskRate float64
	ballastMiB := t.row.shape.ballastMiB
	if ballastMiB > 0 {
		if diskRate, err = syncedWriteRate(t.servers.dir, ballastMiB); err != nil {
			return m, fmt.Errorf("measuring the disk: %w", err)
		}
	}
	starting, cancel := context.WithTimeout(ctx, startTimeout)
	t.cluster, err = t.system.start(starting, t.servers, t.row.shape)
	cancel()
	if err != nil {
		return m, fmt.Errorf("starting: %w", err)
	}
	defer t.cluster.Close()
	if t.row.idleShards > 0 {
		return t.runIdle(ctx)
	}

	data := newDataset(loadPrefix, t.opts.keys, valueBytes)
	ballast := newDataset("big-", ballastMiB*(mebibyte/ballastValueBytes), ballastValueBytes)
	call, filled := data.write, ballast
	if t.row.reads {
		call, filled = data.read, data
	}
	if err := filled.fill(ctx, t.cluster); err != nil {
		return m, fmt.Errorf("filling: %w", err)
	}
	if m, err = t.measure(ctx, call); err != nil {
		return m, err
	}
	if ballastMiB > 0 {
		m.movedMiB, m.diskRate = ballastMiB, diskRate
		err = ballast.readBack(ctx, t.cluster)
	}
	return m, errors.Join(err, data.readBack(ctx, t.cluster))
}

// measure runs the load for the set time, or through the row's disturbance.
func (t *trial) measure(ctx context.Context, call access) (measurement, error) {
	disturbed := t.row.disturb != nil
	load := startLoad(ctx, t.cluster, t.opts.keys, t.row.workers, call, disturbed)
	warmUp := load.tally.Load()
	err := sleep(ctx, t.opts.warmUp)
	var rateBefore float64
	if err == nil && t.row.shape.ballastMiB > 0 {
		start, calls := time.Now(), warmUp.succeeded()
		err = sleep(ctx, t.opts.duration)
		rateBefore = float64(warmUp.succeeded()-calls) / time.Since(start).Seconds()
	}
	if err != nil {
		load.stop()
		return measurement{}, err
	}

	stopWatching := watchUsage(t.servers)
	start, tally := time.Now(), load.newTally()
	if disturbed {
		err = t.row.disturb(ctx, t.cluster)
	} else {
		err = sleep(ctx, t.opts.duration)
	}
	if err == nil && t.row.shape.faulty {
		err = awaitRecovery(ctx, tally)
	}
	m := measurement{elapsed: time.Since(start), calls: tally.succeeded(), usage: stopWatching(), rateBefore: rateBefore}
	if err == nil && t.row.shape.ballastMiB > 0 {
		// The load alone fills caches as time passes, so moves of any size are watched for as long.
		stopWatching = watchUsage(t.servers)
		err = sleep(ctx, max(settleTime, t.opts.duration-m.elapsed))
		m.peakMemory = max(m.peakMemory, stopWatching().peakMemory)
	} else if err == nil && disturbed {
		err = sleep(ctx, settleTime)
	}
	load.stop()

	m.p50, m.p99, m.pause, m.failed = tally.percentile(50), tally.percentile(99), tally.pause, tally.failed
	// Only a stopped server excuses a failed call, and only if the client never promised to hide it.
	if failure := errors.Join(warmUp.firstErr, tally.firstErr); err == nil && failure != nil && (t.system.retries() || !t.row.shape.faulty) {
		err = fmt.Errorf("%d calls failed, the first with: %w", warmUp.failed+tally.failed, failure)
	}
	if err == nil && tally.calls == 0 {
		err = errors.New("no call ended in the time measured")
	}
	return m, err
}

// awaitRecovery waits until calls succeed again. It first lets the replies that were on their way
// when the server stopped arrive.
func awaitRecovery(ctx context.Context, tally *tally) error {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	err := sleep(ctx, settleTime)
	for before := tally.succeeded(); err == nil && tally.succeeded() == before; {
		err = sleep(ctx, probePeriod)
	}
	if err != nil {
		return fmt.Errorf("waiting for writes to succeed again: %w", err)
	}
	return nil
}
