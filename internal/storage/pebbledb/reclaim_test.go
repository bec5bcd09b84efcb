package pebbledb

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// reclaiming runs a story on a virtual clock, with a DB that holds 2 MiB under each of a, b and c,
// all in the same tables.
func reclaiming(t *testing.T, story func(t *testing.T, db *DB, fs *vfs.MemFS)) {
	synctest.Test(t, func(t *testing.T) {
		fs, tuning := vfs.NewCrashableMem(), &pebble.Options{MemTableSize: 1 << 20}
		tuning.TargetFileSizes[0] = 64 << 20
		tuning.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
		db, err := Open(Options{FS: fs, Dir: "db", Mode: Create, Node: 1}, testFormat(), tuning)
		must(t, err)
		defer func() { must(t, db.Close()) }()
		for i := range 3 * 32 {
			must(t, put(db, fmt.Sprintf("%c%d", 'a'+i%3, i), 64<<10))
		}
		story(t, db, fs)
	})
}

func deleteAndReclaim(t *testing.T, db *DB, lower, upper string) {
	batch := db.Pebble.NewBatch()
	must(t, batch.DeleteRange([]byte(lower), []byte(upper), nil))
	must(t, db.Commit(batch))
	db.Reclaim([]byte(lower), []byte(upper))
}

func kibibytes(t *testing.T, fs vfs.FS, suffix string) (total int64) {
	synctest.Wait()
	names, err := fs.List("db")
	must(t, err)
	for _, name := range names {
		if info, err := fs.Stat(fs.PathJoin("db", name)); err == nil && strings.HasSuffix(name, suffix) {
			total += info.Size()
		}
	}
	return total >> 10
}

func TestIdleDBReturnsDeletedSpaceAndThenRests(t *testing.T) {
	reclaiming(t, func(t *testing.T, db *DB, fs *vfs.MemFS) {
		deleteAndReclaim(t, db, "b", "c")
		db.reclaimer.running.Wait()
		if size := kibibytes(t, fs, ""); size > 4<<10+200 {
			t.Errorf("4 MiB of data take %d KiB", size)
		}

		// The emptied WALs are used again, and lose nothing.
		for i := range 64 {
			must(t, put(db, fmt.Sprint("d", i), 64<<10))
		}
		crashed, err := open(fs.CrashClone(vfs.CrashCloneCfg{}), Existing)
		must(t, err)
		for key, want := range map[string]bool{"a0": true, "b1": false, "c95": true, "d63": true} {
			if _, found, err := crashed.Get(crashed.Pebble, []byte(key)); found != want || err != nil {
				t.Errorf("after a crash, %s is found: %v, %v", key, found, err)
			}
		}
		must(t, crashed.Close())
	})
}

func TestBusyDBReturnsDeletedTablesAndKeepsItsWALs(t *testing.T) {
	reclaiming(t, func(t *testing.T, db *DB, fs *vfs.MemFS) {
		deleteAndReclaim(t, db, "b", "c")
		deleteAndReclaim(t, db, "a", "b")
		for start := time.Now(); kibibytes(t, fs, ".sst") > 2<<10+200; time.Sleep(quietTime / 3) {
			if must(t, put(db, "e", 1)); time.Since(start) > 2*maxReclaimDelay {
				t.Fatalf("2 MiB of data take %d KiB", kibibytes(t, fs, ".sst"))
			}
		}
		if size := kibibytes(t, fs, ".log"); size < 512 {
			t.Errorf("its WALs are down to %d KiB", size)
		}
	})
}

func TestCloseDoesNotWaitToReclaim(t *testing.T) {
	reclaiming(t, func(t *testing.T, db *DB, _ *vfs.MemFS) {
		start := time.Now()
		deleteAndReclaim(t, db, "a", "d")
		if db.reclaimer.close(); time.Since(start) > 0 {
			t.Errorf("it waited for %v", time.Since(start))
		}
	})
}
