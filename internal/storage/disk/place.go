package disk

import (
	"cmp"
	"errors"
	"io"
	"io/fs"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/storage/pebbledb"
)

// ErrDisplaced means that a directory was deleted, moved or replaced while it was open.
var ErrDisplaced = pebbledb.ErrDisplaced

// openWatermark is a directory's watermark file, which stays open while the node runs.
type openWatermark struct {
	vfs.File
	anchor *pebbledb.Anchor
}

// CheckInPlace fails if either directory has been deleted, moved or replaced, or if a DB has failed.
func (d *Disk) CheckInPlace() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.checkInPlace()
}

// checkInPlace comes before each write of a small file, which would otherwise land in the replacement.
// It opens no file, so it works when the process has run out of descriptors.
func (d *Disk) checkInPlace() error {
	if d.closed {
		return errClosed
	}
	// Both DBs are asked, so that both stop writing.
	failed := cmp.Or(d.Log.CheckInPlace(), d.State.CheckInPlace())
	for i, dir := range d.directories() {
		if err := d.checkDirectory(dir, d.watermarks[i]); err != nil {
			return err
		}
	}
	return failed
}

func (d *Disk) checkDirectory(dir directory, watermark openWatermark) error {
	err := watermark.anchor.Check()
	if errors.Is(err, ErrDisplaced) {
		return pebbledb.Displaced(dir.path)
	}
	if err != nil || watermark.anchor == nil {
		return err
	}
	if _, err := dir.fs.Stat(dir.join(identityFile)); errors.Is(err, fs.ErrNotExist) {
		return pebbledb.Displaced(dir.join(identityFile))
	}
	// A copy that is written over the directory keeps its files, and changes what they hold.
	text, err := io.ReadAll(io.NewSectionReader(watermark, 0, slots*slotBytes))
	if err != nil {
		return dir.failed(err)
	}
	if found, err := decodeWatermark(dir.join(watermarkFile), text); err != nil || found != d.marked {
		return pebbledb.Displaced(dir.path)
	}
	return nil
}
