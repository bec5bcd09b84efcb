package node

import (
	"time"

	"github.com/shardd/shardd/group"
)

const (
	// watermarkInterval is how far the watermark may lag the log, and so the span of writes whose
	// loss cannot be told from a torn tail.
	watermarkInterval = 250 * time.Millisecond

	// Below minFreeBytes the node refuses more data. What is left is for deletes, for flushing what it
	// has already accepted, and for the compactions that free space: on a disk that is really full,
	// Pebble retries a flush without end.
	minFreeBytes = 256 << 20
	// resumeFreeBytes is well above that, so that each compaction does not flip the state.
	resumeFreeBytes = 384 << 20
	// minStagingBytes is where a snapshot stops using a nearly full disk, well before deletes would be refused.
	minStagingBytes = group.SpentReserveBytes + 32<<20
)

// keepHouse does the periodic work on the data directory, off the write path.
func (e *engine) keepHouse() {
	ticker := time.NewTicker(watermarkInterval)
	defer ticker.Stop()
	for stopping := false; !stopping; {
		e.watchFreeSpace()
		select {
		case <-ticker.C:
		case <-e.active.Done():
			stopping = true
		}
		err := e.disk.SyncWatermark()
		if err == nil {
			err = e.saveAddresses()
		}
		if err != nil {
			e.storageFault(err)
			return
		}
	}
}

func (e *engine) saveAddresses() error {
	if e.diskFull.Load() {
		return nil
	}
	return e.disk.SaveAddresses(e.peers.Addresses())
}

func (e *engine) watchFreeSpace() {
	free, err := e.disk.Free()
	if err != nil {
		// Some file systems cannot say. One that is broken fails the next write.
		return
	}
	e.loop.Post(func() { e.host.SetDiskFree(free) })
	was := e.diskFull.Load()
	full := isFull(was, free)
	if full == was {
		return
	}
	e.diskFull.Store(full)
	e.disk.State.SetUrgent(full)
	e.disk.Log.SetUrgent(full)
	e.loop.Post(func() { e.host.SetDiskFull(full) })
	if full {
		e.logger.Warn("the disk is nearly full: refusing all writes but deletes until space is freed",
			"free_bytes", free, "needed_bytes", resumeFreeBytes)
	} else {
		e.logger.Info("the disk has room again: taking writes", "free_bytes", free)
	}
}

func (e *engine) reserveLeft() bool {
	free, err := e.disk.Free()
	return err == nil && free >= minStagingBytes
}

func isFull(was bool, free uint64) bool {
	return free < minFreeBytes || was && free < resumeFreeBytes
}
