package pebbledb

import "github.com/cockroachdb/pebble/v2/vfs"

// zeroedFile is a WAL that writes zeros ahead of small records. Syncing a record that makes its file
// longer takes a second write to the disk, for the file's length, and a lone call waits for both. Under
// load there are no zeros: every byte would be written twice, and the second write is little beside a batch.
//
// Pebble takes zeros, as it does the old records in a reused WAL, for the end of the log.
type zeroedFile struct {
	vfs.File
	// step is how many zeros are written at a time. A record is small if a step holds smallPerStep.
	step int
	// The next record goes at offset, and the file is length long.
	offset, length int64
	// unsynced counts the bytes since the last sync, and usual is a moving average of that count at each sync.
	unsynced, usual int
}

const (
	zeroingStep      = 256 << 10
	smallZeroingStep = 2 << 10
	smallPerStep     = 16
	// lightSyncBytes is the usual size of a sync up to which the load is light.
	lightSyncBytes = 2 << 10
	// averagedSyncs is about how many syncs that size is taken over.
	averagedSyncs = 8
)

func (f *zeroedFile) Write(p []byte) (int, error) {
	f.offset += int64(len(p))
	f.unsynced += len(p)
	if f.offset > f.length && len(p) <= f.step/smallPerStep && f.usual <= lightSyncBytes {
		if _, err := f.WriteAt(make([]byte, f.step), f.offset); err != nil {
			return 0, err
		}
		f.length = f.offset + int64(f.step)
	}
	return f.File.Write(p)
}

// SyncData is what Pebble calls to sync a WAL.
func (f *zeroedFile) SyncData() error {
	f.usual, f.unsynced = f.usual+(f.unsynced-f.usual)/averagedSyncs, 0
	return f.File.SyncData()
}
