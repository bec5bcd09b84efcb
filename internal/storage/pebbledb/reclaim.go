package pebbledb

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// Left to itself an idle Pebble returns little of what a range deletion frees. The deletion waits in
// the memtable. Once flushed it drops only the tables that it covers whole, since one more table in
// level 0 calls for no compaction. And old WALs keep their size, to be reused.

const (
	// Reclaiming starts when the DB has had no commit for quietTime, or after maxReclaimDelay. A
	// flush under load writes log entries that would have been truncated, so those are kept rare.
	quietTime       = time.Second
	maxReclaimDelay = 30 * time.Second
	// maxDeleted bounds the ranges that wait. Any more are left to Pebble's own compactions.
	maxDeleted = 1 << 16
	// A compaction must free minReclaimBytes, and rewrite at most maxRewrite bytes for each.
	minReclaimBytes = 256 << 10
	maxRewrite      = 32
)

// keyRange is the keys from lower, and below upper.
type keyRange struct{ lower, upper []byte }

// reclaimer is the goroutine that returns deleted ranges' space. It exists only while there are any.
type reclaimer struct {
	// stop is nil if the DB does not reclaim.
	stop    context.CancelFunc
	ctx     context.Context
	running sync.WaitGroup

	mu      sync.Mutex
	deleted []keyRange
	active  bool
}

// Reclaim says that a commit has deleted the keys in [lower, upper), and has their space returned to
// the file system soon. It keeps the slices. A Small DB does nothing, since it must use no clock.
func (db *DB) Reclaim(lower, upper []byte) {
	r := &db.reclaimer
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stop == nil || len(r.deleted) >= maxDeleted {
		return
	}
	r.deleted = append(r.deleted, keyRange{lower, upper})
	if !r.active {
		r.active = true
		r.running.Go(db.reclaimAll)
	}
}

func (r *reclaimer) close() {
	if r.stop != nil {
		r.stop()
	}
	r.running.Wait()
}

func (r *reclaimer) take() []keyRange {
	r.mu.Lock()
	defer r.mu.Unlock()
	deleted := r.deleted
	r.deleted = nil
	return deleted
}

func (r *reclaimer) hasMore() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.active = len(r.deleted) > 0
	return r.active
}

func (db *DB) reclaimAll() {
	r := &db.reclaimer
	for r.hasMore() {
		quiet := db.awaitQuiet(r.ctx)
		if err := db.reclaim(r.ctx, r.take(), quiet); r.ctx.Err() != nil || db.Check(err) != nil {
			return
		}
	}
}

func (db *DB) awaitQuiet(ctx context.Context) bool {
	for range maxReclaimDelay / quietTime {
		before := db.Commits()
		select {
		case <-time.After(quietTime):
		case <-ctx.Done():
			return false
		}
		if db.Commits() == before {
			return true
		}
	}
	return false
}

func (db *DB) reclaim(ctx context.Context, deleted []keyRange, quiet bool) error {
	// The first flush goes on in a reused WAL, at its old size, and the second leaves that behind
	// too. A DB that is being written keeps its WALs: syncs are quicker in a file that need not grow.
	flushes := 1
	if quiet {
		flushes = 2
	}
	for range flushes {
		through := db.wals.latest.Load()
		if err := db.flush(ctx); err != nil {
			return err
		}
		if quiet {
			db.wals.empty(through)
		}
	}
	for _, keys := range joined(deleted) {
		worth, err := db.worthCompacting(keys)
		if worth {
			err = db.Pebble.Compact(ctx, keys.lower, keys.upper, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (db *DB) flush(ctx context.Context) error {
	if err := cmp.Or(ctx.Err(), db.Err()); err != nil {
		return err
	}
	flushed, err := db.Pebble.AsyncFlush()
	if err != nil {
		return err
	}
	select {
	case <-flushed:
		return db.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (db *DB) worthCompacting(keys keyRange) (bool, error) {
	dead, err := db.Pebble.EstimateDiskUsage(keys.lower, keys.upper)
	if err != nil || dead < minReclaimBytes {
		return false, err
	}
	levels, err := db.Pebble.SSTables(pebble.WithKeyRangeFilter(keys.lower, keys.upper))
	var rewritten uint64
	for _, table := range slices.Concat(levels...) {
		rewritten += table.Size
	}
	return err == nil && rewritten <= maxRewrite*dead, err
}

// joined makes one range of those that touch, as a dropped space's shards do.
func joined(ranges []keyRange) (all []keyRange) {
	slices.SortFunc(ranges, func(a, b keyRange) int { return bytes.Compare(a.lower, b.lower) })
	for _, next := range ranges {
		if last := len(all) - 1; last < 0 || bytes.Compare(next.lower, all[last].upper) > 0 {
			all = append(all, next)
		} else if bytes.Compare(next.upper, all[last].upper) > 0 {
			all[last].upper = next.upper
		}
	}
	return all
}
