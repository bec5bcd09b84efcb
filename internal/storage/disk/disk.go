package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/logdb"
	"github.com/shardd/shardd/snapshot"
)

// The reasons to refuse a directory.
var (
	// ErrInUse means that another node has it open.
	ErrInUse = errors.New("in use")
	// ErrForeign means that it is another node's or cluster's, half of another pair, or not shardd's.
	ErrForeign = pebbledb.ErrForeign
	// ErrNewerFormat means that a later build wrote it.
	ErrNewerFormat = pebbledb.ErrNewerFormat
	// ErrDamaged means that some of it is corrupt or lost. Any later read may find that too.
	ErrDamaged = pebbledb.ErrDamaged
)

var (
	errClosed      = errors.New("the data directory is closed")
	errFreeUnknown = errors.New("the file system does not say how much space is free")
)

// Disk is an open data directory. Its methods, but for Load, are safe from any goroutine.
type Disk struct {
	Log   *logdb.DB
	State *statedb.DB

	layout
	logger  *slog.Logger
	reserve uint64
	locks   []io.Closer
	label   atomic.Pointer[label]
	stages  atomic.Uint64

	// mu orders the writes of the directory's small files, and guards the rest.
	mu         sync.Mutex
	watermarks []openWatermark
	marked     mark
	nextSlot   int64
	addresses  addresses
	lineage    lineage.Stored
	closed     bool
}

// NewStage prepares to receive the snapshot that was offered with state.
func (d *Disk) NewStage(state *pb.ShardState) (*snapshot.Stage, error) {
	return snapshot.NewStage(d.State, d.newStagingPath(), state)
}

// NewStateBatch starts a batch of about that many bytes for the state DB.
func (d *Disk) NewStateBatch(bytes int) *statedb.Batch {
	return d.State.NewBatchOf(bytes, d.newStagingPath())
}

// NewCompaction prepares to take an image of the FSM that is stored in k.
func (d *Disk) NewCompaction(k statedb.Key, asOf base.Revision) *statedb.Compaction {
	return d.State.NewCompaction(d.newStagingPath(), k, asOf, func() error {
		if free, err := d.Free(); err == nil && free < d.reserve {
			return fmt.Errorf("the disk has only %d bytes free", free)
		}
		return nil
	})
}

func (d *Disk) newStagingPath() string {
	return d.data.fs.PathJoin(d.data.path, stagingDir, strconv.FormatUint(d.stages.Add(1), 10))
}

// Free returns the bytes that may still be written, in the fuller of the two directories. It passes over
// a file system that cannot tell, and fails if neither can.
func (d *Disk) Free() (uint64, error) {
	free := uint64(math.MaxUint64)
	for _, dir := range d.directories() {
		if usage, known := pebbledb.DiskUsage(dir.fs, dir.path); known {
			free = min(free, usage.AvailBytes)
		}
	}
	if free == math.MaxUint64 {
		return 0, errFreeUnknown
	}
	return free, nil
}

// Close syncs the watermark and releases the directory. All iterators and snapshot sources must be
// closed, and no call on the DBs may be running. A second call does nothing.
func (d *Disk) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil
	}
	d.closed = true
	return cmp.Or(d.syncWatermark(), d.release())
}

// release closes whatever is open.
func (d *Disk) release() error {
	err := d.closeDBs()
	for _, file := range d.watermarks {
		err = cmp.Or(err, d.data.failed(file.Close()))
	}
	for _, lock := range d.locks {
		err = cmp.Or(err, d.data.failed(lock.Close()))
	}
	return err
}

func (d *Disk) closeDBs() (err error) {
	if d.Log != nil {
		err = d.Log.Close()
	}
	if d.State != nil {
		err = cmp.Or(err, d.State.Close())
	}
	return err
}
