package pebbledb

import "github.com/cockroachdb/pebble/v2/vfs"

// zeroedFile is a WAL that writes zeros ahead of small records. Syncing a record that makes its file
// longer takes a second write to the disk, for the file's length, and a lone call waits for both. Large
// records get no zeros: they would be written twice, and the second write is little beside them.
//
// Pebble takes zeros, as it does the old records in a reused WAL, for the end of the log.
type zeroedFile struct {
	vfs.File
	// step is how many zeros are written at a time. A record is small if a step holds smallPerStep.
	step int
	// The next record goes at offset, and the file is length long.
	offset, length int64
}

const (
	zeroingStep      = 256 << 10
	smallZeroingStep = 2 << 10
	smallPerStep     = 16
)

func (f *zeroedFile) Write(p []byte) (int, error) {
	f.offset += int64(len(p))
	if f.offset > f.length && len(p) <= f.step/smallPerStep {
		if _, err := f.WriteAt(make([]byte, f.step), f.offset); err != nil {
			return 0, err
		}
		f.length = f.offset + int64(f.step)
	}
	return f.File.Write(p)
}
