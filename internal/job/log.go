package job

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/lineage"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
	sharddpb "github.com/shardd/shardd/proto"
)

// Append writes the entries and votes of every group that is ready, with one sync.
type Append struct {
	Writes []logdb.Write

	// Commits is how many commits the log DB has synced afterwards.
	Commits lineage.Commits
}

// Pool implements Job.
func (*Append) Pool() Pool { return Log }

// Run implements Job.
func (j *Append) Run(d *disk.Disk) error {
	err := d.Log.Commit(j.Writes)
	j.Commits = lineage.Commits(d.Log.Commits())
	return err
}

// Fetch reads entries that have left memory, for a follower that is behind.
type Fetch struct {
	Group   base.GroupID
	Replica base.ReplicaID
	raft.Fetch

	Entries []raft.Entry
}

// Pool implements Job.
func (*Fetch) Pool() Pool { return Chore }

// Run implements Job.
func (j *Fetch) Run(d *disk.Disk) (err error) {
	j.Entries, err = d.Log.Entries(j.Group, j.From, j.Through, j.MaxBytes)
	return err
}

// ReadLog describes entries for an operator.
type ReadLog struct {
	Group                 base.GroupID
	From, Through, Commit base.Index
	// NodeNames has the names of the nodes that a configuration may mention.
	NodeNames map[base.NodeID]string
	// Then is for the host to call.
	Then func([]*sharddpb.LogEntry)

	Entries []*sharddpb.LogEntry
}

// Pool implements Job.
func (*ReadLog) Pool() Pool { return Chore }

// Run implements Job. It holds one entry at a time, since each may be megabytes.
func (j *ReadLog) Run(d *disk.Disk) error {
	for index := j.From; index <= j.Through; index++ {
		entries, err := d.Log.Entries(j.Group, index, index, 0)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			described := wire.Describe(entry, j.NodeNames)
			described.Committed = entry.Index <= j.Commit
			j.Entries = append(j.Entries, described)
		}
	}
	return nil
}
