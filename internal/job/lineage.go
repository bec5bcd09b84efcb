package job

import (
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/storage/disk"
)

// Remember stores the node's own starts, or its peers'.
type Remember struct {
	Write *lineage.Write
}

// Pool implements Job.
func (*Remember) Pool() Pool { return Lineage }

// Run implements Job.
func (j *Remember) Run(d *disk.Disk) error { return d.WriteLineage(j.Write) }
