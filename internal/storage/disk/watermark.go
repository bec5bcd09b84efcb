package disk

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/storage/pebbledb"
)

// mark is how many commits each DB is known to have made durable. Pebble takes damage near the end
// of its WAL for a torn tail, and opens without those commits; a mark outside it shows the loss.
type mark struct {
	Log   pebbledb.Commits `json:"log"`
	State pebbledb.Commits `json:"state"`
}

// A watermark file has two slots, each a sealed mark padded with zeros. They are overwritten in
// turn, so a torn write spares one. That costs one sync of data, where a rename would cost two that
// pass through the file system's journal, and delay the log's.
const (
	slots     = 2
	slotBytes = 4096
)

func (m mark) encode() []byte {
	slot := make([]byte, slotBytes)
	copy(slot, seal(watermarkFile, m))
	return slot
}

// decodeWatermark returns the highest mark in the slots that are whole.
func decodeWatermark(path string, file []byte) (mark, error) {
	var highest mark
	var whole bool
	var failure error
	for i := range slots {
		slot := file[min(len(file), i*slotBytes):min(len(file), (i+1)*slotBytes)]
		sealed, _, _ := bytes.Cut(slot, []byte{0})
		m, err := unseal[mark](path, watermarkFile, sealed)
		switch {
		case errors.Is(err, ErrNewerFormat):
			return mark{}, err
		case err != nil:
			failure = err
		default:
			highest, whole = mark{max(highest.Log, m.Log), max(highest.State, m.State)}, true
		}
	}
	if !whole {
		return mark{}, failure
	}
	return highest, nil
}

// checkWatermarks refuses DBs that have gone back. A separate log directory has a watermark too, so
// that either directory shows up an old copy of the other.
func (d *Disk) checkWatermarks() error {
	for _, dir := range d.directories() {
		file, err := dir.read(watermarkFile)
		if err != nil {
			return err
		}
		want, err := decodeWatermark(dir.join(watermarkFile), file)
		if err != nil {
			return err
		}
		switch have := d.currentMark(); {
		case have.Log < want.Log:
			return lost(d.log.join(logDir), have.Log, want.Log)
		case have.State < want.State:
			return lost(d.data.join(stateDir), have.State, want.State)
		}
	}
	return nil
}

func lost(path string, have, want pebbledb.Commits) error {
	return pebbledb.Damaged(path, fmt.Errorf("it has lost writes: it holds %d commits, "+
		"and the watermark shows that %d were synced "+
		"(if it is an older copy, put the newest back)", have, want))
}

func (d *Disk) currentMark() mark { return mark{Log: d.Log.Commits(), State: d.State.Commits()} }

// openWatermarks writes fresh files, so that both slots are whole before one is overwritten.
func (d *Disk) openWatermarks() error {
	d.marked = d.currentMark()
	for _, dir := range d.directories() {
		if err := dir.replace(watermarkFile, bytes.Repeat(d.marked.encode(), slots)); err != nil {
			return err
		}
		file, err := dir.fs.OpenReadWrite(dir.join(watermarkFile), vfs.WriteCategoryUnspecified)
		if err != nil {
			return dir.failed(err)
		}
		anchor, err := pebbledb.NewAnchor(dir.fs, dir.join(watermarkFile))
		d.watermarks = append(d.watermarks, openWatermark{file, anchor})
		if err != nil {
			return err
		}
	}
	return nil
}

// SyncWatermark records how far both DBs have come, if they have moved. It also returns any failure
// of their background work, or of CheckInPlace. It is safe beside commits, and does not delay them.
func (d *Disk) SyncWatermark() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.checkInPlace(); err != nil {
		return err
	}
	return d.syncWatermark()
}

func (d *Disk) syncWatermark() error {
	m := d.currentMark()
	if m == d.marked {
		return nil
	}
	for i, file := range d.watermarks {
		_, err := file.WriteAt(m.encode(), d.nextSlot*slotBytes)
		if err == nil {
			err = file.SyncData()
		}
		if err != nil {
			return d.directories()[i].failed(err)
		}
	}
	d.marked, d.nextSlot = m, (d.nextSlot+1)%slots
	return nil
}
