package pebbledb

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Left to itself an idle Pebble returns little of what is deleted. A deletion waits in the memtable. Once flushed,
// one of a range drops only the tables that it covers whole, and one of a key drops nothing, since one more table in
// level 0 calls for no compaction. And old WALs keep their size, to be reused.

const (
	// Deleted ranges are reclaimed when the DB has had no commit for quietTime, or after maxReclaimDelay. A
	// flush under load writes log entries that would have been truncated, so those are kept rare.
	quietTime       = time.Second
	maxReclaimDelay = 30 * time.Second
	// maxDeleted bounds the ranges that wait. Any more are left to Pebble's own compactions.
	maxDeleted = 1 << 16

	// Garbage is reclaimed once the deleting has died down: when one settleTime, which is longer than a shard's time
	// between checkpoints, has added less than one part in settledShare to it. Deleting that goes on for maxUnsettled
	// is a steady load. That keeps Pebble's own compactions going, so only what is mostly garbage is worth one more.
	settleTime   = 25 * time.Second
	settledShare = 16
	maxUnsettled = 8 * settleTime
	// urgentDelay is all that garbage waits on a disk that is nearly full.
	urgentDelay = 2 * time.Second
)

// pace is how many bytes a compaction may rewrite for each that it frees.
type pace uint64

const (
	underLoad pace = 2
	settled   pace = 32
	urgent    pace = 128
)

// reclaimer is the goroutine that returns the space of what was deleted. It exists only while it has work.
type reclaimer struct {
	// stop is nil if the DB does not reclaim.
	stop    context.CancelFunc
	ctx     context.Context
	running sync.WaitGroup
	urgent  atomic.Bool

	mu      sync.Mutex
	deleted []keyRange
	garbage Garbage
	// unswept is how much of the garbage has come since the last sweep. owed is set if the rest deserves another.
	unswept uint64
	owed    bool
	active  bool
}

// startReclaiming is for a DB that may use the clock. One that has a past first looks for the garbage of that.
func (db *DB) startReclaiming(mode Mode) {
	r := &db.reclaimer
	r.ctx, r.stop = context.WithCancel(context.Background())
	if mode != Existing {
		return
	}
	r.running.Go(func() {
		// Pebble makes its estimates in the background, after it has opened.
		if !sleep(r.ctx, settleTime) {
			return
		}
		if garbage, err := db.inherited(); db.Check(err) == nil {
			db.ReclaimGarbage(garbage)
		}
	})
}

// Reclaim says that a commit has deleted the keys in [lower, upper), and has their space returned to
// the file system soon. It keeps the slices. A Small DB does nothing, since it must use no clock.
func (db *DB) Reclaim(lower, upper []byte) {
	db.tellReclaimer(func(r *reclaimer) {
		if len(r.deleted) < maxDeleted {
			r.deleted = append(r.deleted, keyRange{lower, upper})
		}
	})
}

// ReclaimGarbage is Reclaim for the records that a commit has deleted here and there.
func (db *DB) ReclaimGarbage(garbage Garbage) {
	if garbage.bytes > 0 {
		db.tellReclaimer(func(r *reclaimer) {
			r.garbage.absorb(garbage)
			r.unswept += garbage.bytes
		})
	}
}

// SetUrgent says whether the disk is nearly full. Space is then reclaimed sooner, and at a higher price.
func (db *DB) SetUrgent(urgent bool) {
	db.reclaimer.urgent.Store(urgent)
	db.tellReclaimer(func(r *reclaimer) { r.owed = r.garbage.bytes >= minReclaimBytes })
}

// Urgent returns what SetUrgent last said.
func (db *DB) Urgent() bool { return db.reclaimer.urgent.Load() }

func (db *DB) tellReclaimer(tell func(*reclaimer)) {
	r := &db.reclaimer
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stop == nil {
		return
	}
	tell(r)
	if !r.active && r.hasWork() {
		r.active = true
		r.running.Go(db.reclaimAll)
	}
}

func (r *reclaimer) hasWork() bool {
	return len(r.deleted) > 0 || r.unswept >= minReclaimBytes || r.owed
}

func (r *reclaimer) close() {
	if r.stop != nil {
		r.stop()
	}
	r.running.Wait()
}

// waiting returns how much garbage has come since the last sweep, and whether any deleted range has.
func (r *reclaimer) waiting() (unswept uint64, ranges bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.unswept, len(r.deleted) > 0
}

// begin moves all that waits to a sweep.
func (r *reclaimer) begin(db *DB, p pace) *sweep {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &sweep{db: db, deleted: r.deleted, garbage: r.garbage, pace: p}
	r.deleted, r.garbage, r.unswept, r.owed = nil, Garbage{}, 0, false
	return s
}

// end takes back what a sweep has left, and reports whether there is more to do.
func (r *reclaimer) end(s *sweep) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.garbage.absorb(s.left)
	// A sweep that has freed some space may have made room for a compaction that it had passed over.
	r.owed = r.owed || s.left.bytes >= minReclaimBytes && (s.pace == underLoad || s.cramped && s.freed)
	r.active = r.hasWork()
	return r.active
}

func (db *DB) reclaimAll() {
	r := &db.reclaimer
	for more := true; more; {
		p, quiet := db.awaitTurn(r.ctx)
		s := r.begin(db, p)
		err := db.flushAll(r.ctx, quiet || p == urgent)
		if err == nil {
			err = s.run(r.ctx)
		}
		if r.ctx.Err() != nil || db.Check(err) != nil {
			return
		}
		if s.cramped {
			db.logger.Warn("the disk has too little room for the compaction that would free deleted data: "+
				"delete more, or free other space", "dir", db.dir)
		}
		more = r.end(s)
	}
}

// awaitTurn waits until it is time for a sweep, and also reports whether the DB is quiet.
func (db *DB) awaitTurn(ctx context.Context) (_ pace, quiet bool) {
	r := &db.reclaimer
	var earlier uint64
	var rangesWaited time.Duration
	for waited := quietTime; ; waited += quietTime {
		before := db.Commits()
		if !sleep(ctx, quietTime) {
			return settled, false
		}
		quiet = db.Commits() == before
		unswept, ranges := r.waiting()
		if ranges {
			rangesWaited += quietTime
		}
		switch {
		case db.Urgent() && waited >= urgentDelay:
			return urgent, quiet
		case ranges && (quiet || rangesWaited >= maxReclaimDelay):
			return settled, quiet
		case waited%settleTime != 0:
		case unswept-earlier <= unswept/settledShare:
			return settled, quiet
		case waited >= maxUnsettled:
			return underLoad, false
		default:
			earlier = unswept
		}
	}
}

// sleep returns false if ctx ends first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

// flushAll flushes the memtable. With emptyWALs it also returns the space of the WALs.
func (db *DB) flushAll(ctx context.Context, emptyWALs bool) error {
	// The first flush goes on in a reused WAL, at its old size, and the second leaves that behind
	// too. A busy DB with room keeps its WALs: syncs are quicker in a file that need not grow.
	flushes := 1
	if emptyWALs {
		flushes = 2
	}
	for range flushes {
		through := db.wals.latest.Load()
		if err := db.flush(ctx); err != nil {
			return err
		}
		if emptyWALs {
			db.wals.empty(through)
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
