package job

import (
	"github.com/shardd/shardd/internal/apply"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/snapshot"
)

// Save writes changes to several replicas' state, atomically and with one sync.
type Save struct {
	Changes []*Change
}

// Change is one replica's part of a Save: a checkpoint, a creation, a split, a merge or a removal.
type Change struct {
	Group       base.GroupID
	Checkpoints []*apply.Checkpoint
	// Filling is what a load adds to the checkpoint.
	Filling apply.Filling
	// Compaction, if set, is installed once the checkpoints are durable.
	Compaction *statedb.Compaction
	// Removal, if set, is made after the checkpoints.
	Removal *Removal
	// PinChunkBytes, if not zero, asks for Pinned: a view of the state as just saved.
	PinChunkBytes int

	Pinned *snapshot.Source
}

// Bytes is about the memory that the change holds.
func (c *Change) Bytes() int {
	bytes := c.Filling.Bytes()
	for _, checkpoint := range c.Checkpoints {
		bytes += checkpoint.Bytes()
	}
	return bytes
}

// Removal deletes a replica's state and leaves its tombstone.
type Removal struct {
	Group base.GroupID
	// Next is the lowest replica of the group that may still come to this node.
	Next base.ReplicaID
	// Space is zero if the replica holds no keys.
	Space base.SpaceID
	Span  base.Span
}

// Pool implements Job.
func (*Save) Pool() Pool { return State }

// Run implements Job.
func (j *Save) Run(d *disk.Disk) error {
	bytes := 0
	for _, change := range j.Changes {
		bytes += change.Bytes()
	}
	batch := d.NewStateBatch(bytes)
	for _, change := range j.Changes {
		for _, checkpoint := range change.Checkpoints {
			checkpoint.WriteTo(batch)
		}
		change.Filling.WriteTo(batch)
		if r := change.Removal; r != nil {
			if r.Space != 0 {
				batch.DeleteSpan(r.Space, r.Span)
			}
			batch.DeleteShard(r.Group)
			batch.PutTombstone(r.Group, r.Next)
		}
	}
	err := batch.Commit()
	for _, change := range j.Changes {
		if err == nil && change.Compaction != nil {
			err = change.Compaction.Install()
		}
		if err == nil && change.PinChunkBytes > 0 {
			change.Pinned, err = snapshot.Open(d.State, change.Group, change.PinChunkBytes)
		}
	}
	return err
}

// Install replaces a replica's state with a staged snapshot.
type Install struct {
	Stage *snapshot.Stage
	Meta  apply.Meta
	// Clear covers the snapshot's span and all that the replica and the Absorbed held before.
	Clear base.Span
	// Absorbed is the groups that the shard has merged away, and that end here with this write.
	Absorbed []base.GroupID
	// Shard comes in with the snapshot's Meta, and learns that its reply records are stored.
	Shard *apply.Shard
}

// Pool implements Job.
func (*Install) Pool() Pool { return State }

// Run implements Job.
func (j *Install) Run(d *disk.Disk) error {
	j.Shard.RecordsAreStored()
	return j.Stage.Install(j.Clear, j.Absorbed...)
}
