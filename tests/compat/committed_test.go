package compat

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/backup"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// A node resolves a committed lock too soon for a fixture to catch one. So these functions write that decision into
// copies of the stored locks, and leave the intents' bytes as they are.

func committedLock(t *testing.T, value []byte) []byte {
	lock, intent, err := wire.DecodeLock(value)
	check(t, err)
	lock.Decision, lock.Home = wire.Committed, base.Address{}
	return lock.Encode(intent)
}

// committedData returns a copy of the set's data directory in which every lock has committed. As in a backup, the
// transaction then has no record.
func committedData(t *testing.T, set set) string {
	const prefixAndSpace = 1 + 8
	dir := set.copy(t, "data")
	withDB(t, dir, "state", func(db *pebbledb.DB) {
		check(t, db.Read(db.Pebble, []byte{wire.LockRecord.Prefix}, []byte{wire.LockRecord.Prefix + 1}, func(it *pebble.Iterator) error {
			for it.First(); it.Valid(); it.Next() {
				r, ok := statedb.UnpackKeyRecord(wire.LockRecord, it.Key()[prefixAndSpace:], it.Value())
				if _, isTransaction := wire.TransactionOf(r.Name); isTransaction {
					check(t, db.Pebble.Delete(bytes.Clone(it.Key()), pebble.NoSync))
				} else if ok && r.Name == wire.LockName {
					r.Value = committedLock(t, r.Value)
					check(t, db.Pebble.Set(bytes.Clone(it.Key()), r.AppendValue(nil), pebble.NoSync))
				}
			}
			return db.Pebble.Flush()
		}))
	})
	return dir
}

// committedBackup returns a copy of the set's backup in which every lock has committed. Each space has one shard.
func committedBackup(t *testing.T, set set) string {
	dir := filepath.Join(t.TempDir(), "backup")
	manifest, writer := must(backup.ReadManifest(set.path("backup")))(t), must(backup.Create(dir))(t)
	for _, space := range manifest.GetSpaces() {
		_, shards := backup.Plan([]*sharddpb.SavedSpace{space})
		file := must(writer.NewPart(space.GetParts()[0].GetExtent()))(t)
		check(t, shards[0].Read(set.path("backup"), func(batch *sharddpb.Batch, _ int) error {
			for _, r := range batch.GetLocks() {
				if string(r.GetName()) == wire.LockName {
					r.Value = committedLock(t, r.GetValue())
				}
			}
			_, err := file.Add(batch)
			return err
		}))
		space.Parts = []*sharddpb.Part{must(file.Finish())(t)}
	}
	check(t, writer.Finish(manifest))
	return dir
}
