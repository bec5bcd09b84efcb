package apply

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/statedb"
)

// Checkpoint is all that changed in a shard up to one entry. It does not change, so it can be
// written while the shard goes on.
type Checkpoint struct {
	Meta Meta
	keys layer
	// records has nil data for a record that expired.
	records []statedb.Record
	sweep   *statedb.Sweep
}

// Checkpoint takes what has changed since the last one, which must have been Saved.
func (s *Shard) Checkpoint() *Checkpoint {
	c := &Checkpoint{Meta: s.meta, keys: s.dirty, sweep: s.sweep}
	s.saving, s.dirty = s.dirty, layer{}
	if s.sweep == nil {
		s.sweep = new(statedb.Sweep)
	}
	for client := range s.records.unsaved {
		stored := statedb.Record{Client: client}
		if r := s.records.byClient[client]; r != nil {
			stored.Data = r.Encode()
		}
		c.records = append(c.records, stored)
	}
	s.records.unsaved = nil
	return c
}

// Saved says that the last checkpoint is in the state DB.
func (s *Shard) Saved() {
	s.saving = layer{}
	s.Forget()
}

// Bytes is about the memory that the checkpoint holds.
func (c *Checkpoint) Bytes() int { return c.keys.bytes }

// WriteTo adds the checkpoint to batch. Keys go in order, which is what a memtable takes fastest.
func (c *Checkpoint) WriteTo(batch *statedb.Batch) {
	type placed struct {
		position base.Position
		*change
	}
	changes := make([]placed, 0, len(c.keys.keys))
	for key, change := range c.keys.keys {
		changes = append(changes, placed{c.Meta.Space.Position(key), change})
	}
	slices.SortFunc(changes, func(a, b placed) int { return cmp.Compare(a.position, b.position) })
	for _, p := range changes {
		p.writeTo(batch, statedb.Key{Space: c.Meta.Space.ID, Position: p.position})
	}
	c.writeAnnexes(batch)
	for _, r := range c.records {
		if r.Data == nil {
			batch.DeleteRecord(c.Meta.Group, r.Client)
		} else {
			batch.PutRecord(c.Meta.Group, r.Client, r.Data)
		}
	}
	batch.PutState(c.Meta.Proto())
}

// minSwept is how many memos every checkpoint looks at. Looking at two more for each that it adds
// keeps the lapsed ones in proportion to the rest.
const minSwept = 1024

func (c *Checkpoint) writeAnnexes(batch *statedb.Batch) {
	space := c.Meta.Space
	if c.sweep != nil {
		batch.SweepMemos(space.ID, c.Meta.Span, c.Meta.Time, minSwept+2*len(c.keys.annexes), c.sweep)
	}
	for id, a := range c.keys.annexes {
		batch.PutAnnex(space.ID, statedb.Annex{Kind: id.kind, Position: space.Position(id.key), Name: id.name, Time: a.time, Value: a.value})
	}
}

func (c *change) writeTo(batch *statedb.Batch, key statedb.Key) {
	if c.cleared || c.revision == 0 {
		batch.ClearKey(key)
	}
	if c.revision == 0 {
		return
	}
	batch.PutKey(key, c.revision)
	for f := range c.fields.all() {
		if f.value != nil {
			batch.PutField(key, f.name, f.value)
		} else if !c.cleared {
			batch.DeleteField(key, f.name)
		}
	}
}
