package main

import (
	"context"
	"fmt"
	"time"

	"github.com/shardd/shardd/bench/load"
)

const (
	// peerIdleShare is how many times fewer idle shards a peer is given than the subject.
	peerIdleShare = 10
	// idleKeys is written before the shards go idle, and read back after the restart.
	idleKeys = 1000
	// idleWarmUps is how many warm-ups the shards get to finish their checkpoints and go idle.
	idleWarmUps = 5
)

// idle makes many shards, watches them do nothing, and restarts every server.
func (t *trial) idle(ctx context.Context) (m measurement, err error) {
	c, shards := t.cluster.(sharder), t.opts.idleShards
	if t.system.name() != subject {
		shards /= peerIdleShare
	}
	start := time.Now()
	if err := c.create(ctx, shards); err != nil {
		return m, fmt.Errorf("making %d shards: %w", shards, err)
	}
	m.created = time.Since(start)

	if err := t.driver.Open(ctx, load.Data{Prefix: loadPrefix, Keys: idleKeys, ValueBytes: valueBytes, Filled: true}); err != nil {
		return m, fmt.Errorf("filling: %w", err)
	}
	if err := sleep(ctx, idleWarmUps*t.opts.warmUp); err != nil {
		return m, err
	}
	start, stopWatching := time.Now(), watchUsage(t.servers)
	err = sleep(ctx, t.opts.duration)
	if m.usage, m.elapsed = stopWatching(), time.Since(start); err != nil {
		return m, err
	}

	t.servers.kill()
	start = time.Now()
	err = t.relaunch(ctx)
	m.restarted = time.Since(start)
	return m, err
}
