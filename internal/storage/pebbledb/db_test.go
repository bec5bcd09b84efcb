package pebbledb

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func testFormat() Format {
	return Format{Name: "test", Version: 1, Kinds: []byte("abcdefghijklmnopqrstuvwxyz")}
}

func open(fs vfs.FS, mode Mode) (*DB, error) {
	return Open(Options{FS: fs, Dir: "db", Mode: mode, Node: 1, Small: true}, testFormat(), &pebble.Options{})
}

func put(db *DB, key string, size int) error {
	batch := db.Pebble.NewBatch()
	return errors.Join(batch.Set([]byte(key), bytes.Repeat([]byte(key[:1]), size), nil), db.Commit(batch))
}

func wals(t *testing.T, fs vfs.FS) []string {
	names, err := fs.List("db")
	must(t, err)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".log") })
}

func TestDBSaysWhoseItIs(t *testing.T) {
	fs := vfs.NewMem()
	db, err := Open(Options{FS: fs, Dir: "db", Mode: Create, Node: 1, Small: true}, Format{Name: "log", Version: 2}, &pebble.Options{})
	must(t, err)
	must(t, db.Close())
	for _, c := range []struct {
		options Options
		format  Format
		want    error
	}{
		{Options{Dir: "db", Node: 2}, Format{Name: "log", Version: 2}, ErrForeign},
		{Options{Dir: "db", Node: 1}, Format{Name: "state", Version: 2}, ErrForeign},
		{Options{Dir: "db", Node: 1}, Format{Name: "log", Version: 1}, ErrNewerFormat},
		{Options{Dir: "gone", Node: 1}, Format{Name: "log", Version: 2}, ErrDamaged},
	} {
		c.options.FS, c.options.Mode, c.options.Small = fs, Inspect, true
		if _, err := Open(c.options, c.format, &pebble.Options{}); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

// Pebble would take this for a torn tail if a new DB wrote to its first WAL.
func TestDamageEarlyInANewDBsWALIsFound(t *testing.T) {
	fs := vfs.NewMem()
	db, err := open(fs, Create)
	must(t, err)
	for i := range 50 {
		must(t, put(db, fmt.Sprint("k", i), 1000))
	}
	must(t, db.Close())
	names := wals(t, fs)
	wal, err := fs.OpenReadWrite("db/"+names[len(names)-1], vfs.WriteCategoryUnspecified)
	must(t, err)
	_, err = wal.WriteAt([]byte("damage"), 5000)
	must(t, errors.Join(err, wal.Close()))
	if _, err := open(fs, Inspect); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestLedgerShowsALostWALThatIsNotTheNewest(t *testing.T) {
	mem, flushMayGoOn := vfs.NewCrashableMem(), make(chan struct{})
	db, err := open(errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if strings.HasSuffix(op.Path, ".sst") {
			<-flushMayGoOn
		}
		return nil
	})), Create)
	must(t, err)
	for _, key := range []string{"a", "b"} {
		must(t, put(db, key, 10))
		_, err := db.Pebble.AsyncFlush()
		must(t, err)
	}
	must(t, put(db, "c", 10))
	crashed := mem.CrashClone(vfs.CrashCloneCfg{})
	close(flushMayGoOn)
	must(t, db.Close())

	names := wals(t, crashed)
	must(t, crashed.Remove("db/"+names[len(names)-2]))
	if _, err := open(crashed, Inspect); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "only 3 of its first 4 commits") {
		t.Errorf("got %v", err)
	}
}

// Left to itself, Pebble would end the process or block its writers for ever.
func TestFullDiskIsAnErrorWhereverItStrikes(t *testing.T) {
	for _, file := range []string{".log", ".sst", "MANIFEST"} {
		mem := vfs.NewMem()
		full := &errorfs.Toggle{Injector: errorfs.InjectorFunc(func(op errorfs.Op) error {
			if op.Kind.ReadOrWrite() == errorfs.OpIsWrite && strings.Contains(op.Path, file) {
				return syscall.ENOSPC
			}
			return nil
		})}
		db, err := open(errorfs.Wrap(mem, full), Create)
		must(t, err)
		must(t, put(db, "first", 10))
		full.On()
		for i := 0; err == nil; i++ {
			err = put(db, fmt.Sprint("k", i), 20<<10)
		}
		acknowledged := db.Commits()
		_, _, readErr := db.Get(db.Pebble, []byte("first"))
		for _, err := range []error{err, readErr, put(db, "late", 1), db.Close()} {
			if !errors.Is(err, syscall.ENOSPC) || !strings.Contains(err.Error(), "free some space") {
				t.Errorf("%s: got %v", file, err)
			}
		}
		if file == ".sst" { // Open flushes what it replays.
			if _, err := open(errorfs.Wrap(mem, full), Existing); !errors.Is(err, syscall.ENOSPC) {
				t.Errorf("opening on a full disk: got %v", err)
			}
		}
		db, err = open(mem, Existing)
		must(t, err)
		if db.Commits() < acknowledged {
			t.Errorf("%s: %d commits are left of %d", file, db.Commits(), acknowledged)
		}
		must(t, db.Close())
	}
}

func TestPebbleIsQuietAtInfoLevel(t *testing.T) {
	var out bytes.Buffer
	o := Options{FS: vfs.NewMem(), Dir: "db", Node: 1, Small: true, Logger: slog.New(slog.NewTextHandler(&out, nil))}
	for _, o.Mode = range []Mode{Create, Inspect, Existing} {
		db, err := Open(o, testFormat(), &pebble.Options{})
		must(t, err)
		must(t, db.Close())
	}
	if out.Len() > 0 {
		t.Error(out.String())
	}
}

func TestFatalfDoesNotReturn(t *testing.T) {
	var f fault
	defer func() {
		if err, _ := recover().(error); err == nil || !strings.Contains(err.Error(), "broken 7") || !errors.Is(f.get(), err) {
			t.Errorf("panicked with %v, and recorded %v", err, f.get())
		}
	}()
	logger{log: slog.New(slog.NewTextHandler(io.Discard, nil)), dir: "db", fault: &f}.Fatalf("broken %d", 7)
}

func TestSmallCommitsSeldomMakeTheWALLonger(t *testing.T) {
	fs := vfs.NewMem()
	db, err := open(fs, Create)
	must(t, err)
	const commits = 200
	lengths := map[int64]bool{}
	for i := range commits {
		must(t, put(db, fmt.Sprint("k", i), 10))
		info, err := fs.Stat(fs.PathJoin("db", slices.Max(wals(t, fs))))
		must(t, err)
		lengths[info.Size()] = true
	}
	if len(lengths) > commits/10 {
		t.Errorf("%d commits gave the WAL %d lengths", commits, len(lengths))
	}
	must(t, db.Close())

	db, err = open(fs, Existing)
	must(t, err)
	if got := db.Commits(); got != 1+commits {
		t.Errorf("the DB came back with %d commits, want %d", got, 1+commits)
	}
	must(t, db.Close())
}

// Pebble forgives zeros only at the end of its newest WAL, so no start may leave them in an older one.
func TestZerosInAWALPassForItsEndThroughTwoCrashes(t *testing.T) {
	// killed returns what is left by a kill before each step of work that touches a WAL, and after the last.
	killed := func(mem *vfs.MemFS, work func(vfs.FS)) (left []*vfs.MemFS) {
		var mu sync.Mutex
		kill := func() {
			mu.Lock()
			defer mu.Unlock()
			left = append(left, mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(rand.NewPCG(1, 1))}))
		}
		work(errorfs.Wrap(mem, errorfs.InjectorFunc(func(op errorfs.Op) error {
			if strings.HasSuffix(op.Path, ".log") && op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
				kill()
			}
			return nil
		})))
		kill()
		return left
	}
	restart := func(fs vfs.FS) {
		db, err := open(fs, Existing)
		must(t, err)
		must(t, put(db, "a", 10))
		must(t, db.Pebble.Flush())
		must(t, db.Close())
	}
	mem := vfs.NewCrashableMem()
	db, err := open(mem, Create)
	must(t, err)
	must(t, db.Close())
	for _, once := range killed(mem, restart) {
		for _, twice := range killed(once, restart) {
			db, err := open(twice, Inspect)
			must(t, err)
			must(t, db.Close())
		}
	}
}
