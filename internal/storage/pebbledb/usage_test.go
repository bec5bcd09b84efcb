package pebbledb

import (
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestUsageLeavesOutTheWALsThatWereEmptied(t *testing.T) {
	reclaiming(t, func(t *testing.T, db *DB, fs *vfs.MemFS) {
		deleteAndReclaim(t, db, "b", "c")
		db.reclaimer.running.Wait()
		if want, got := kibibytes(t, fs, ""), int64(db.Usage().Files>>10); got != want {
			t.Errorf("files of %d KiB are reported as %d KiB", want, got)
		}
	})
}
