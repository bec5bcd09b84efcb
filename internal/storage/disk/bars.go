package disk

import (
	"errors"
	"io/fs"

	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/pb"
)

const (
	barsFile = "bars"
	slotsDir = "handlers"
)

// SlotsPath returns the directory in which appliers note the calls that they are running.
func (d *Disk) SlotsPath() string { return d.data.join(slotsDir) }

// SaveBars replaces what the node remembers of barred calls. A failure is only logged: the node still obeys the
// bars, and must not be kept from starting by a full disk.
func (d *Disk) SaveBars(kept *pb.KeptBars) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return
	}
	encoded, err := kept.MarshalVT()
	if err == nil {
		err = d.checkInPlace()
	}
	if err == nil {
		err = d.data.replace(barsFile, seal(barsFile, encoded))
	}
	if err != nil {
		d.logger.Warn("cannot store which calls are barred, so the next start may run one again", "error", err)
	}
}

// AddIncidents adds to kept, and stores, the incidents that a start has found. That cannot wait, since the new
// process may die as soon as the last one did.
func (d *Disk) AddIncidents(kept *pb.KeptBars, found []*pb.Incident) {
	if len(found) > 0 {
		kept.Incidents = bar.Merge(kept.GetIncidents(), found...)
		d.SaveBars(kept)
	}
}

// readBars does without a file that it cannot read, since the controller has a record too.
func (d *Disk) readBars() *pb.KeptBars {
	kept := new(pb.KeptBars)
	encoded, err := readSealed[[]byte](d.data, barsFile)
	if err == nil {
		err = kept.UnmarshalVT(encoded)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.logger.Warn("ignoring the unreadable record of barred calls; they will be learned again", "file", d.data.join(barsFile))
		return new(pb.KeptBars)
	}
	return kept
}
