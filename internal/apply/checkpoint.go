package apply

import (
	"github.com/shardd/shardd/internal/apply/cache"
	"github.com/shardd/shardd/internal/apply/changes"
	"github.com/shardd/shardd/internal/storage/statedb"
)

// Checkpoint is all that changed in a shard up to one entry. It does not change, so it can be
// written while the shard goes on.
type Checkpoint struct {
	Meta    Meta
	keys    cache.Layer
	records *recordChanges
	changes changes.Checkpoint
	sweep   *statedb.Sweep
}

// Checkpoint takes what has changed since the last checkpoint, for which Saved must have been called. Reads go on
// seeing these changes while they are being written.
func (s *Shard) Checkpoint() *Checkpoint {
	c := &Checkpoint{Meta: s.meta, keys: s.dirty, changes: s.tail.Checkpoint(), sweep: s.sweep}
	s.saving, s.dirty = s.dirty, s.dirty.Successor()
	if s.sweep == nil {
		s.sweep = new(statedb.Sweep)
	}
	c.records = s.records.takeChanges()
	return c
}

// Saved tells the shard that its last checkpoint is in the state DB. The DB has changed under the read cache, so
// that is dropped too.
func (s *Shard) Saved() {
	s.saving, s.records.saving = cache.Layer{}, nil
	s.reads = cache.Reads{}
	s.tail.Saved()
}

// Bytes is about the memory that the checkpoint holds.
func (c *Checkpoint) Bytes() int { return c.keys.Bytes() + c.records.bytes + c.changes.Bytes() }

// minSwept is how many stored key records every checkpoint examines, to delete those that have lapsed. It examines
// two more for each record that it writes, so lapsed records cannot pile up faster than they are swept.
const minSwept = 1024

// WriteTo adds the checkpoint to batch.
func (c *Checkpoint) WriteTo(batch *statedb.Batch) {
	state := c.Meta.Proto()
	if c.sweep != nil {
		batch.SweepLapsed(state, minSwept+2*len(c.keys.KeyRecords()), c.sweep)
	}
	c.keys.WriteTo(batch, c.Meta.Space)
	c.changes.WriteTo(batch, c.Meta.Space.ID)
	c.records.writeTo(batch, c.Meta.Group)
	batch.PutState(state)
}
