package pebbledb

import (
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
)

const (
	// A throttled compaction rests for restTime after each restBytes that it reads, which is about 80 MiB a second.
	restBytes = 256 << 10
	restTime  = 3 * time.Millisecond
)

// throttle slows a busy DB's compactions down. At full speed one takes a core and the disk for seconds. All of a
// shard's replicas get the same writes, so they compact at the same moment, and no quorum is left to hide the delay.
//
// It lets a compaction run freely if no commit could be delayed, or once too many new tables wait for the next. So it
// adds only so many tables to the backlog, however fast the DB is written. The zero value slows nothing.
type throttle struct {
	// allowance is how many flushes may end before the compactions that are running must hurry.
	allowance int64

	running, flushes atomic.Int64
	// unrested is how many bytes have been read since a rest was last considered.
	unrested atomic.Int64
	// commitsSeen is how many commits the DB had at that moment.
	commitsSeen atomic.Uint64
}

// attach has the throttle follow the flushes and compactions of a DB that is about to be opened.
func (t *throttle) attach(options *pebble.Options) {
	// Pebble compacts when half as many tables overlap as its threshold says, so the next compaction is only half due.
	t.allowance = int64(options.L0CompactionThreshold / 4)

	// By default a long scan reopens its table just as a compaction does, and would be throttled too.
	options.Local.ReadaheadConfig = objstorageprovider.NewReadaheadConfig()
	options.Local.ReadaheadConfig.Set(objstorageprovider.FadviseSequential, objstorageprovider.SysReadahead)

	events := options.EventListener
	events.CompactionBegin = func(pebble.CompactionInfo) {
		if t.running.Add(1) == 1 {
			t.flushes.Store(0)
		}
	}
	events.CompactionEnd = func(pebble.CompactionInfo) { t.running.Add(-1) }
	events.FlushEnd = func(pebble.FlushInfo) { t.flushes.Add(1) }
}

// restDue notes that a compaction has read some bytes, and reports whether it should now rest.
func (t *throttle) restDue(bytes int, commits Commits) bool {
	if t.unrested.Add(int64(bytes)) < restBytes {
		return false
	}
	t.unrested.Store(0)
	busy := t.commitsSeen.Swap(uint64(commits)) != uint64(commits)
	return busy && t.flushes.Load() < t.allowance
}

// compactionRead follows each read by a compaction. On a nearly full disk the space that it frees cannot wait.
func (db *DB) compactionRead(bytes int) {
	if !db.Urgent() && db.throttle.restDue(bytes, db.Commits()) {
		time.Sleep(restTime)
	}
}
