package pebbledb

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	rowCount = 256
	rowBytes = 32 << 10
	rowsKiB  = rowCount * rowBytes >> 10
)

// smallDisk says how much is free. It is the test that sets that.
type smallDisk struct {
	*vfs.MemFS
	free atomic.Uint64
}

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{TotalBytes: 1 << 40, AvailBytes: d.free.Load()}, nil
}

// rows is a DB on a virtual clock, whose rows fill several tables in the lowest level.
type rows struct {
	*DB
	t    *testing.T
	disk *smallDisk
}

func withRows(t *testing.T, story func(r *rows)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rows{t: t, disk: &smallDisk{MemFS: vfs.NewMem()}}
		r.disk.free.Store(1 << 39)
		r.open(Create)
		defer func() { must(t, r.Close()) }()
		for i := range rowCount {
			must(t, put(r.DB, rowKey(i), rowBytes))
		}
		must(t, r.Pebble.Compact(context.Background(), []byte{}, []byte{255}, false))
		story(r)
	})
}

func rowKey(i int) string { return fmt.Sprintf("a%04d", i) }

func (r *rows) open(mode Mode) {
	// Pebble's own compactions are off, so that only a sweep can pass the tests.
	tuning := &pebble.Options{MemTableSize: 1 << 20, DisableAutomaticCompactions: true}
	tuning.TargetFileSizes[0] = 1 << 20
	tuning.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	var err error
	r.DB, err = Open(Options{FS: r.disk, Dir: "db", Mode: mode, Node: 1}, testFormat(), tuning)
	must(r.t, err)
}

// delete deletes every step-th row from first up to, but not including, end.
func (r *rows) delete(first, end, step int) {
	batch := r.Pebble.NewBatch()
	var garbage Garbage
	for i := first; i < end; i += step {
		must(r.t, batch.DeleteSized([]byte(rowKey(i)), rowBytes, nil))
		garbage.Add([]byte(rowKey(i)), rowBytes)
	}
	must(r.t, r.Commit(batch))
	r.ReclaimGarbage(garbage)
}

// wantAfter checks, once a time has passed, that the tables hold about that share of the rows.
func (r *rows) wantAfter(wait time.Duration, share float64) {
	r.t.Helper()
	time.Sleep(wait)
	if got := float64(kibibytes(r.t, r.disk, ".sst")) / rowsKiB; got < share-0.05 || got > share+0.05 {
		r.t.Fatalf("after %v the tables hold %.2f of the rows, want %.2f", wait, got, share)
	}
}

func TestDeletedKeysGiveTheirSpaceBackAndTheDBThenRests(t *testing.T) {
	withRows(t, func(r *rows) {
		r.delete(0, rowCount, 2)
		r.wantAfter(2*settleTime+quietTime, 0.5)
		if all := kibibytes(r.t, r.disk, ""); all > rowsKiB/2+200 || r.reclaimer.active {
			r.t.Errorf("the files take %d KiB, and the reclaimer is active: %v", all, r.reclaimer.active)
		}
		for i := range rowCount {
			if _, found, err := r.ValueSize([]byte(rowKey(i))); found != (i%2 == 1) || err != nil {
				r.t.Fatalf("row %d is found: %v, %v", i, found, err)
			}
		}
	})
}

func TestLittleGarbageWaitsUntilThereIsMore(t *testing.T) {
	withRows(t, func(r *rows) {
		r.delete(0, 2, 1)
		if r.reclaimer.active {
			r.t.Error("two rows have started the reclaimer")
		}
		// That is too little in each table, although it is enough in all.
		r.delete(2, rowCount, 16)
		r.wantAfter(time.Hour, 1)
		r.delete(3, rowCount, 4)
		r.wantAfter(time.Minute, 1-1.0/4-1.0/16)
	})
}

func TestSteadyDeletingIsLeftToPebbleUntilItEnds(t *testing.T) {
	withRows(t, func(r *rows) {
		for i := range 20 {
			r.delete(i*12, i*12+4, 1)
			r.wantAfter(settleTime/2, 1)
		}
		r.wantAfter(2*time.Minute, 1-80.0/rowCount)
	})
}

func TestNearlyFullDiskGetsItsSpaceBackAtOnce(t *testing.T) {
	withRows(t, func(r *rows) {
		r.SetUrgent(true)
		// There is room for one table at a time, and not for all that stays.
		r.disk.free.Store(5 << 20)
		r.delete(0, rowCount/2, 2)
		r.wantAfter(urgentDelay+quietTime, 0.75)
	})
}

func TestCompactionThatWouldFillTheDiskWaitsForMoreDeletes(t *testing.T) {
	withRows(t, func(r *rows) {
		r.SetUrgent(true)
		r.disk.free.Store(4 << 20)
		r.delete(0, rowCount, 2)
		r.wantAfter(time.Hour, 1)
		r.delete(1, rowCount, 2)
		r.wantAfter(urgentDelay+quietTime, 0)
	})
}

func TestGarbageFromBeforeARestartIsFound(t *testing.T) {
	withRows(t, func(r *rows) {
		r.delete(0, rowCount, 2)
		must(r.t, r.Close())
		r.open(Existing)
		r.wantAfter(4*settleTime, 0.5)
	})
}

func TestGarbageKeepsItsSumWithinItsBound(t *testing.T) {
	var all Garbage
	for i := range 3 * maxPiles {
		var one Garbage
		one.Add(fmt.Appendf(nil, "%06d", i), 10)
		all.absorb(one)
	}
	all.sort()
	if sum := all.within(keyRange{nil, []byte{255}}).bytes; len(all.piles) > maxPiles || sum != 30*maxPiles {
		t.Errorf("%d piles hold %d bytes", len(all.piles), sum)
	}
}
