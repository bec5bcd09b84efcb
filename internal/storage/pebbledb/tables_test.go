package pebbledb

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

func contents(t *testing.T, db *DB) map[string]string {
	all := map[string]string{}
	must(t, db.Read(db.Pebble, []byte("a"), nil, func(it *pebble.Iterator) error {
		for more := it.First(); more; more = it.Next() {
			all[string(it.Key())] = string(it.Value())
		}
		return nil
	}))
	return all
}

func TestBatchAsTablesDoesWhatItsChangesWouldInOrder(t *testing.T) {
	random, fs := rand.New(rand.NewPCG(1, 0)), vfs.NewCrashableMem()
	db, err := open(fs, Create)
	must(t, err)
	want := map[string]string{}
	const commits = 40
	for commit := range commits {
		batch := db.NewBatch(0)
		for change := range 1 + random.IntN(60) {
			key := fmt.Sprintf("%c%d", 'a'+random.IntN(3), random.IntN(12))
			switch random.IntN(5) {
			case 0:
				must(t, batch.Delete([]byte(key), nil))
				delete(want, key)
			case 1:
				must(t, batch.DeleteSized([]byte(key), uint32(len(want[key])), nil))
				delete(want, key)
			default:
				want[key] = string(bytes.Repeat(fmt.Append(nil, commit, change), []int{0, 1, 1, minTableBytes / 16}[random.IntN(4)]))
				must(t, batch.Set([]byte(key), []byte(want[key]), nil))
			}
		}
		if random.IntN(3) == 0 {
			must(t, db.Commit(batch))
		} else {
			must(t, db.CommitAsTables(batch, fmt.Sprint("staged", commit)))
		}
		if got := contents(t, db); !maps.Equal(got, want) {
			t.Fatalf("after commit %d the DB holds %.12q, want %.12q", commit, got, want)
		}
	}
	if names, err := fs.List(""); err != nil || !slices.Equal(names, []string{"db"}) {
		t.Errorf("files were left behind: %q, %v", names, err)
	}
	crashed, err := open(fs.CrashClone(vfs.CrashCloneCfg{}), Existing)
	must(t, err)
	if !maps.Equal(contents(t, crashed), want) || crashed.Commits() != 1+commits {
		t.Errorf("after a crash the DB holds other keys, or only %d commits", crashed.Commits())
	}
	must(t, crashed.Close())
	must(t, db.Close())
}

func TestTablesThatPileUpAreNoticed(t *testing.T) {
	tuning := &pebble.Options{L0StopWritesThreshold: 4, DisableAutomaticCompactions: true}
	db, err := Open(Options{FS: vfs.NewMem(), Dir: "db", Mode: Create, Node: 1, Small: true}, testFormat(), tuning)
	must(t, err)
	commits := 0
	for ; commits < 10 && !db.Overgrown(); commits++ {
		batch := db.NewBatch(0)
		must(t, batch.Set([]byte("a"), nil, nil))
		must(t, db.CommitAsTables(batch, "staged"))
	}
	if commits < 3 || commits > 5 {
		t.Errorf("it took %d commits", commits)
	}
	must(t, db.Close())
}
