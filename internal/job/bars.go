package job

import (
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/storage/disk"
)

// KeepBars stores what the node knows of barred calls. The host has at most one such job out.
type KeepBars struct {
	Kept *pb.KeptBars
}

// Pool implements Job.
func (*KeepBars) Pool() Pool { return Chore }

// Run implements Job.
func (j *KeepBars) Run(d *disk.Disk) error {
	d.SaveBars(j.Kept)
	return nil
}
