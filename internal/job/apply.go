package job

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/disk"
	"github.com/shardd/shardd/internal/raft"
	sharddpb "github.com/shardd/shardd/proto"
)

// Run holds a shard's baton to apply entries and then answer reads, which thus see one view.
type Run struct {
	Group   base.GroupID
	Shard   *apply.Shard
	Entries []raft.Entry
	// AnswerFrom is the first entry that a client waits for, or zero.
	AnswerFrom base.Index
	Reads      []Read

	// Outcome is that of the entries. If it is parked, no read was answered.
	Outcome apply.Outcome
}

// Read is a parcel of queries or a scan, and then its answer.
type Read struct {
	Parcel *sharddpb.Parcel

	Answer apply.Answer
	// Page is nil if the shard does not own the scan's start.
	Page *sharddpb.Page
}

// Lane implements Job.
func (j *Run) Lane() Lane {
	if j.Group == base.ControllerGroup {
		return Control
	}
	return Apply
}

// Run implements Job.
func (j *Run) Run(d *disk.Disk) (err error) {
	j.Outcome, err = j.Shard.Apply(d.State, j.Entries, j.AnswerFrom)
	for i := 0; i < len(j.Reads) && err == nil && j.Outcome.Parked == ""; i++ {
		if read := &j.Reads[i]; read.Parcel.GetScan() != nil {
			read.Page, err = j.Shard.Scan(d.State, read.Parcel.GetScan())
		} else {
			read.Answer, err = j.Shard.Query(d.State, read.Parcel.GetQueries())
		}
	}
	return err
}
