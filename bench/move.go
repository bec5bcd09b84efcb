package main

import (
	"context"
	"fmt"

	"github.com/shardd/shardd/bench/load"
)

const (
	// ballastValueBytes is the size of the values that make a shard large.
	ballastValueBytes = 16 << 10
	// judgedMoveMiB is the least size at which a move's memory is judged. Caches that fill could
	// hold all of a much smaller shard.
	judgedMoveMiB = 1024
	// flatMove is the share of a shard that a move may add to a server's memory. A server that held
	// the shard whole would add all of it.
	flatMove = 0.25
)

// moveLarge moves a large shard twice: under load for the rates, and alone for the memory.
func (t *trial) moveLarge(ctx context.Context) (m measurement, err error) {
	mib := t.row.shape.ballastMiB
	diskRate, err := syncedWriteRate(t.servers.dir, mib)
	if err != nil {
		return m, fmt.Errorf("measuring the disk: %w", err)
	}
	ballast := t.cluster.driver()
	err = ballast.Open(ctx, load.Data{Prefix: "big-", Keys: mib * (mebibyte / ballastValueBytes), ValueBytes: ballastValueBytes, Filled: true})
	if err != nil {
		return m, fmt.Errorf("filling: %w", err)
	}
	m, err = t.underLoad(ctx, t.row.pace, t.opts.warmUp, func(w *window) (measurement, error) {
		before, err := w.lapFor(ctx, t.row.duration)
		if err != nil {
			return before, err
		}
		w.calls = load.Tally{Failed: w.calls.Failed, FirstFailure: w.calls.FirstFailure} // latencies are of the move
		during, err := w.lapDisturbed(ctx)
		during.rateBefore = rate.of(before)
		return during, err
	})
	if err != nil {
		return m, err
	}
	m.movedMiB, m.diskRate = mib, diskRate
	if m.moveRise, err = t.moveAlone(ctx); err != nil {
		return m, fmt.Errorf("moving the shard again, alone: %w", err)
	}
	return m, ballast.ReadBack(ctx)
}

// moveAlone returns what a move adds to a server's memory. The load is left out, since it grows
// memory by itself. The servers are restarted first, or the move could hide in memory that the load
// has freed and the process still holds.
func (t *trial) moveAlone(ctx context.Context) (uint64, error) {
	t.servers.kill()
	if err := t.relaunch(ctx); err != nil {
		return 0, err
	}
	m, err := t.underLoad(ctx, load.Pace{Probed: true}, t.opts.warmUp, func(w *window) (measurement, error) { return w.lapDisturbed(ctx) })
	return m.memoryRise, err
}
