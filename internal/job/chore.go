package job

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/snapshot"
)

// Measure sizes up a shard as of its last checkpoint.
type Measure struct {
	Shard      base.Descriptor
	WantMiddle bool

	Bytes  int64
	Middle base.Position
}

// Pool implements Job.
func (*Measure) Pool() Pool { return Chore }

// Run implements Job.
func (j *Measure) Run(d *disk.Disk) (err error) {
	j.Bytes, err = d.State.Size(j.Shard.Space.ID, j.Shard.Span)
	if err == nil && j.WantMiddle {
		j.Middle, err = d.State.Middle(j.Shard.Space.ID, j.Shard.Span)
	}
	return err
}

// Discard deletes a staged snapshot, or an FSM's image, that is no longer wanted.
type Discard struct {
	Stage interface{ Discard() error }
}

// Pool implements Job.
func (*Discard) Pool() Pool { return Chore }

// Run implements Job.
func (j *Discard) Run(*disk.Disk) error { return j.Stage.Discard() }

// Unpin lets go of a view that nobody came for.
type Unpin struct {
	View *snapshot.Source
}

// Pool implements Job.
func (*Unpin) Pool() Pool { return Chore }

// Run implements Job.
func (j *Unpin) Run(*disk.Disk) error { return j.View.Close() }
