package pebbledb

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/wal"
)

// walFS is a file system that can empty the WALs that Pebble keeps for reuse: up to four, each as
// large as a memtable. Pebble has no call for that. It expects the names to stay, and asks a file's
// size when it reuses it. It also chooses how each new WAL and table is written.
type walFS struct {
	*fuse
	zeroingStep int
	tablePages  caching
	// compactionRead is set if tablePages is dropPages.
	compactionRead func(bytes int)
	// latest is the number of the newest WAL.
	latest atomic.Uint64
	// mu keeps Pebble from taking a file while it is being emptied.
	mu sync.Mutex
}

func (w *walFS) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	file, _ := w.fuse.ReuseForWrite(old, name, category) // The fuse keeps its errors.
	info, _ := file.Stat()
	return &zeroedFile{File: file, step: w.zeroingStep, length: info.Size()}, nil
}

func (w *walFS) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := w.fuse.Create(name, category)
	if _, _, isWAL := wal.ParseLogFilename(w.PathBase(name)); isWAL {
		file = &zeroedFile{File: file, step: w.zeroingStep}
	} else if strings.HasSuffix(name, ".sst") {
		file = newTableFile(file, w.tablePages)
	}
	return file, err
}

// Open is given SequentialReadsOption for a table that a compaction reads.
func (w *walFS) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	file, err := w.fuse.Open(name, opts...)
	if err == nil && w.tablePages == dropPages && slices.Contains(opts, vfs.SequentialReadsOption) {
		file = readOnce{file, w.compactionRead}
	}
	return file, err
}

func (w *walFS) Remove(name string) error {
	if _, _, isWAL := wal.ParseLogFilename(w.PathBase(name)); isWAL {
		w.mu.Lock()
		defer w.mu.Unlock()
	}
	return w.fuse.Remove(name)
}

// empty replaces the WALs up to a number with empty files. All that they hold must have been
// flushed. A failure blows the fuse.
func (w *walFS) empty(through uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	names, _ := w.List(w.dir)
	for _, name := range names {
		if number, _, isWAL := wal.ParseLogFilename(name); isWAL && uint64(number) <= through {
			file, _ := w.Create(w.PathJoin(w.dir, name), vfs.WriteCategoryUnspecified)
			_ = file.Close()
		}
	}
}
