package disk

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/logdb"
)

// Each way to delete must give back over half of the space, by itself and within two minutes of a virtual clock.
func TestSpaceOfWhatIsDeletedReturns(t *testing.T) {
	const count, valueBytes = 512, 16 << 10
	random := rand.NewChaCha8([32]byte{})
	value := func() []byte {
		v := make([]byte, valueBytes)
		_, _ = random.Read(v) // It never fails.
		return v
	}
	key := func(i int) statedb.Key { return statedb.Key{Space: 2, Position: base.Position(fmt.Sprint(i))} }
	each := func(write func(b *statedb.Batch, i int)) func(*Disk) error {
		return func(d *Disk) error {
			b := d.State.NewBatch()
			for i := range count {
				write(b, i)
			}
			return b.Commit()
		}
	}
	keys := each(func(b *statedb.Batch, i int) { b.PutField(key(i), "v", value()) })
	rows := each(func(b *statedb.Batch, i int) { b.PutField(key(0), fmt.Sprint(i), value()) })
	log := func(d *Disk, w raft.Write) error {
		return d.Log.Commit([]logdb.Write{{Group: 2, Replica: 1, Write: w}})
	}

	for name, story := range map[string]struct{ fill, empty func(*Disk) error }{
		"keys": {keys, each(func(b *statedb.Batch, i int) { b.ClearKey(key(i)) })},
		"rows": {rows, each(func(b *statedb.Batch, i int) { b.DeleteField(key(0), fmt.Sprint(i)) })},
		"a large key": {rows, func(d *Disk) error {
			b := d.State.NewBatch()
			b.ClearKey(key(0))
			return b.Commit()
		}},
		"values that shrink on a full disk": {keys, func(d *Disk) error {
			d.State.SetUrgent(true)
			return each(func(b *statedb.Batch, i int) { b.PutField(key(i), "v", nil) })(d)
		}},
		"entries": {func(d *Disk) error {
			entries := make([]raft.Entry, count)
			for i := range entries {
				entries[i] = raft.Entry{EntryID: raft.EntryID{Index: base.Index(i + 1), Term: 1}, Data: value()}
			}
			return log(d, raft.Write{Entries: entries})
		}, func(d *Disk) error { return log(d, raft.Write{Truncate: raft.EntryID{Index: count, Term: 1}}) }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d, err := Open(Options{FS: vfs.NewMem(), Dir: "d", Name: "n1", NewID: 1})
				must(t, err)
				defer func() { must(t, d.Close()) }()
				used := func() uint64 { return d.State.Usage().Files + d.Log.Usage().Files }
				// The DBs' look at their past, which follows their opening, must not be what frees the space.
				time.Sleep(time.Minute)
				must(t, story.fill(d))
				must(t, story.empty(d))
				full := used()
				time.Sleep(2 * time.Minute)
				if left := used(); full < count*valueBytes || left > count*valueBytes/2 {
					t.Errorf("the files took %d KiB, and still take %d KiB", full>>10, left>>10)
				}
			})
		})
	}
}
