package pebbledb

import (
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestThrottleRestsOnlyWhileCommitsComeAndTheBacklogIsShort(t *testing.T) {
	var th throttle
	events := new(pebble.EventListener)
	th.attach(&pebble.Options{L0CompactionThreshold: 8, EventListener: events})
	var commits Commits
	expect := func(want bool, bytes int, newCommits Commits, when string) {
		t.Helper()
		commits += newCommits
		if got := th.restDue(bytes, commits); got != want {
			t.Errorf("%s, a rest is due: %v", when, got)
		}
	}

	events.CompactionBegin(pebble.CompactionInfo{})
	expect(false, restBytes-1, 1, "after a short read")
	expect(true, 1, 0, "once the reads add up")
	expect(false, restBytes, 0, "with no commit since the last rest")
	events.FlushEnd(pebble.FlushInfo{})
	expect(true, restBytes, 1, "within the allowance")
	events.FlushEnd(pebble.FlushInfo{})
	expect(false, restBytes, 1, "with the allowance spent")
	events.CompactionBegin(pebble.CompactionInfo{})
	events.CompactionEnd(pebble.CompactionInfo{})
	expect(false, restBytes, 1, "after another compaction has run beside the first")
	events.CompactionEnd(pebble.CompactionInfo{})
	events.CompactionBegin(pebble.CompactionInfo{})
	expect(true, restBytes, 1, "in the next compaction")
}

func TestThrottleSeesCompactionsButNotScans(t *testing.T) {
	tuning := &pebble.Options{L0CompactionThreshold: 64}
	tuning.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	db, err := Open(Options{FS: vfs.NewMem(), Dir: "db", Mode: Create, Node: 1, SeldomRead: true}, testFormat(), tuning)
	must(t, err)
	defer func() { must(t, db.Close()) }()
	for range 2 {
		for i := range 64 {
			must(t, put(db, fmt.Sprint("k", i), 32<<10))
		}
		must(t, db.Pebble.Flush())
	}
	consideredARest := func() bool { return db.throttle.commitsSeen.Load() != 0 }

	must(t, db.Read(db.Pebble, []byte("k"), []byte("l"), func(it *pebble.Iterator) error {
		for more := it.First(); more; {
			more = it.Next()
		}
		return nil
	}))
	if consideredARest() {
		t.Error("a scan was throttled")
	}
	must(t, put(db, "k0", 1))
	must(t, db.Pebble.Compact(t.Context(), []byte("k"), []byte("l"), false))
	if !consideredARest() {
		t.Error("a compaction was not throttled")
	}
}
