package disk

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"github.com/shardd/shardd/internal/storage/pebbledb"
)

var (
	seed     = flag.Uint64("disk.seed", 1, "seeds the choice of torn blocks, flipped bits and failed operations")
	thorough = flag.Bool("disk.thorough", false, "fail every file operation, not a sample, and damage each file in more places")
)

func newRandom(t *testing.T) *rand.Rand {
	t.Logf("replay: go test ./internal/storage/disk -run '^%s$' -disk.seed=%d -disk.thorough=%v", t.Name(), *seed, *thorough)
	return rand.New(rand.NewPCG(*seed, 0))
}

// watchedFS calls watch before each file operation, which fails if that does.
type watchedFS struct {
	vfs.FS
	mem   *vfs.MemFS
	watch errorfs.InjectorFunc
	// nested keeps crash apart from the operations in which a MemFS takes its own lock twice.
	nested sync.Mutex
}

func newWatchedFS(watch errorfs.InjectorFunc) *watchedFS {
	mem := vfs.NewCrashableMem()
	return &watchedFS{FS: errorfs.Wrap(mem, watch), mem: mem, watch: watch}
}

// ReuseForWrite also watches the file, which errorfs does not.
func (w *watchedFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if err := w.watch(errorfs.Op{Kind: errorfs.OpReuseForWrite, Path: old}); err != nil {
		return nil, err
	}
	w.nested.Lock()
	defer w.nested.Unlock()
	file, err := w.mem.ReuseForWrite(old, name, category)
	return errorfs.WrapFile(file, w.watch), err
}

func (w *watchedFS) Lock(name string) (io.Closer, error) {
	w.nested.Lock()
	defer w.nested.Unlock()
	return w.mem.Lock(name)
}

func (w *watchedFS) crash(keptPercent int, random *rand.Rand) vfs.FS {
	w.nested.Lock()
	defer w.nested.Unlock()
	return w.mem.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: keptPercent, RNG: random})
}

func syncs(op errorfs.Op) bool {
	return op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData
}

// checkRestart starts a node that stopped during a step. It must have made that step or not, and
// all the earlier ones.
func checkRestart(t *testing.T, o Options, want []string, during int, cause string) {
	t.Helper()
	if during > 0 {
		o.NewID = self + 1
	}
	d, err := Open(o)
	if err != nil {
		t.Fatalf("%s, in step %d: %v", cause, during, err)
	}
	got, err := describe(d)
	staged, listErr := o.FS.List(d.data.join(stagingDir))
	if err := errors.Join(err, listErr, d.Close()); err != nil || len(staged) > 0 || d.Identity().Node != self {
		t.Fatalf("%s, in step %d: node %d has staged %q, %v", cause, during, d.Identity().Node, staged, err)
	}
	if allowed := want[max(during-1, 0):min(during+1, len(want))]; !slices.Contains(allowed, got) {
		t.Fatalf("%s, in step %d: got\n%s\nwant one of\n%s", cause, during, got, strings.Join(allowed, "\n\n"))
	}
}

func TestPowerLossAtEveryFileOperation(t *testing.T) {
	t.Parallel()
	type crash struct {
		fs    vfs.FS
		step  int
		cause string
	}
	steps, random := story(t), newRandom(t)
	want := outcomes(t, steps)
	var (
		mu      sync.Mutex
		crashes []crash
		current int
		fs      *watchedFS
	)
	fs = newWatchedFS(func(op errorfs.Op) error {
		mu.Lock()
		defer mu.Unlock()
		// What survives with nothing unsynced changes only at a sync. At the other changes, a random
		// half of the unsynced blocks and directory entries survives.
		if op.Kind.ReadOrWrite() == errorfs.OpIsWrite {
			kept := []int{50}
			if *thorough {
				kept = []int{0, 20, 50, 80, 100}
			} else if syncs(op) {
				kept = []int{0, 50}
			}
			for _, percent := range kept {
				cause := fmt.Sprintf("power lost before operation %d on %s, keeping %d%%", op.Kind, op.Path, percent)
				crashes = append(crashes, crash{fs.crash(percent, random), current, cause})
			}
		}
		return nil
	})
	d, err := play(apart(fs), steps, func(step int) {
		mu.Lock()
		defer mu.Unlock()
		current = step
	})
	must(t, err)
	last := crash{fs.crash(0, nil), len(steps), "power lost at the end"}
	must(t, d.Close())
	for _, c := range append(crashes, last) {
		checkRestart(t, apart(c.fs), want, c.step, c.cause)
	}
	t.Logf("%d crashes", len(crashes))
}

func TestFailedFileOperationStopsTheNodeAndLosesNothing(t *testing.T) {
	t.Parallel()
	steps, random := story(t), newRandom(t)
	want := outcomes(t, steps)
	stride := 24
	if *thorough {
		stride = 1
	}
	for target := 1; ; target += 1 + random.IntN(stride) {
		var seen atomic.Int64
		var failed atomic.Pointer[errorfs.Op]
		fs := newWatchedFS(func(op errorfs.Op) error {
			if (*thorough || op.Kind.ReadOrWrite() == errorfs.OpIsWrite) && seen.Add(1) == int64(target) {
				failed.Store(&op)
				return syscall.EIO
			}
			return nil
		})
		var during int
		d, err := play(together(fs), steps, func(step int) { during = step })
		if err == nil {
			during = len(steps)
		}
		if d != nil {
			err = errors.Join(err, d.Close())
		}
		op := failed.Load()
		if op == nil {
			must(t, err)
			return
		}
		cause := fmt.Sprintf("operation %d on %s failed", op.Kind, op.Path)
		if err == nil && (syncs(*op) || op.Kind == errorfs.OpFileWrite || op.Kind == errorfs.OpFileWriteAt) {
			t.Fatalf("%s, and nothing said so", cause)
		}
		if err != nil && (!errors.Is(err, syscall.EIO) || errors.Is(err, ErrDamaged)) {
			t.Fatalf("%s, and was reported as: %v", cause, err)
		}
		checkRestart(t, together(fs.crash(0, nil)), want, during, cause+", then the power")
		checkRestart(t, together(fs.mem), want, during, cause)
	}
}

func TestDamageToAnyFileIsHarmlessOrDetected(t *testing.T) {
	t.Parallel()
	steps, random := story(t), newRandom(t)
	fs := vfs.NewMem()
	d, err := play(apart(fs), steps, func(int) {})
	must(t, err)
	want, err := describe(d)
	must(t, errors.Join(err, d.Close()))
	whole, rounds := files(t, fs, "/"), 1
	if *thorough {
		rounds = 20
	}

	try := func(path, what string, damage func(map[string]string)) {
		damaged := maps.Clone(whole)
		damage(damaged)
		fs := restore(t, damaged)
		d, err := Open(apart(fs))
		got := want
		// A table's checksums may first be read by a compaction, once the DB is open for writing.
		foundLate := strings.HasSuffix(path, ".sst") && len(damaged[path]) == len(whole[path])
		if err == nil {
			got, err = describe(d)
			err = errors.Join(err, d.Close())
		} else if !foundLate && !maps.Equal(withoutLocks(files(t, fs, "/")), withoutLocks(damaged)) {
			t.Errorf("%s %s: the refused directory was changed: %v", path, what, err)
		}
		if err == nil && got != want {
			t.Errorf("%s %s: it went unseen, and the node holds\n%s\nwant\n%s", path, what, got, want)
		}
		if err != nil && (!errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), pebbledb.StartEmpty)) {
			t.Errorf("%s %s: %v", path, what, err)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(whole)) {
		try(path, "deleted", func(files map[string]string) { delete(files, path) })
		size := len(whole[path])
		if size == 0 {
			continue
		}
		// The ends hold the headers, footers and last records.
		places := []int{0, size - 1}
		for range rounds {
			places = append(places, random.IntN(size))
		}
		for _, at := range places {
			try(path, fmt.Sprintf("cut to %d bytes", at), func(files map[string]string) { files[path] = files[path][:at] })
			try(path, fmt.Sprintf("flipped at %d", at), func(files map[string]string) {
				data := []byte(files[path])
				data[at] ^= 1 << random.IntN(8)
				files[path] = string(data)
			})
		}
	}
}

func withoutLocks(files map[string]string) map[string]string {
	maps.DeleteFunc(files, func(path, _ string) bool { return strings.HasSuffix(path, lockFile) })
	return files
}
