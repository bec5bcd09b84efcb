package apply

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"

	"github.com/shardd/shardd/internal/storage/statedb"
)

// Checkpoint is all that changed in a shard up to one entry. It does not change, so it can be
// written while the shard goes on.
type Checkpoint struct {
	Meta Meta
	keys layer
	// records holds the reply records that changed. One that expired has nil data, and is to be deleted.
	records []statedb.Record
	sweep   *statedb.Sweep
}

// Checkpoint takes what has changed since the last checkpoint, for which Saved must have been called. Reads go on
// seeing these changes while they are being written.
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

// Saved tells the shard that its last checkpoint is in the state DB. The DB has changed under the read cache, so
// that is dropped too.
func (s *Shard) Saved() {
	s.saving = layer{}
	s.DropReadCache()
}

// Bytes is about the memory that the checkpoint holds.
func (c *Checkpoint) Bytes() int { return c.keys.bytes }

// WriteTo adds the checkpoint to batch. Keys go in order, which is what a memtable takes fastest.
func (c *Checkpoint) WriteTo(batch *statedb.Batch) {
	space := c.Meta.Space
	for changes := range slices.Chunk(c.sorted(), fetchedTogether) {
		fetchValues(changes)
		for _, change := range changes {
			change.writeTo(batch, statedb.Key{Space: space.ID, Position: space.Position(change.key)})
		}
	}
	c.writeKeyRecords(batch)
	for _, r := range c.records {
		if r.Data == nil {
			batch.DeleteRecord(c.Meta.Group, r.Client)
		} else {
			batch.PutRecord(c.Meta.Group, r.Client, r.Data)
		}
	}
	batch.PutState(c.Meta.Proto())
}

// sorted returns the changes in order of position. Most comparisons need only the first eight bytes of a position,
// which are kept beside the pointer so that the key need not be fetched from memory.
func (c *Checkpoint) sorted() []*change {
	type ranked struct {
		prefix uint64
		*change
	}
	ranks := make([]ranked, 0, c.keys.keys.count)
	var position []byte
	for change := range c.keys.keys.all() {
		var prefix [8]byte
		position = c.Meta.Space.AppendPosition(position[:0], []byte(change.key))
		copy(prefix[:], position)
		ranks = append(ranks, ranked{binary.BigEndian.Uint64(prefix[:]), change})
	}
	slices.SortFunc(ranks, func(a, b ranked) int {
		if a.prefix != b.prefix {
			return cmp.Compare(a.prefix, b.prefix)
		}
		return strings.Compare(a.key, b.key)
	})
	changes := make([]*change, len(ranks))
	for i, r := range ranks {
		changes[i] = r.change
	}
	return changes
}

// minSwept is how many stored key records every checkpoint examines, to delete those that have lapsed. It examines
// two more for each record that it writes, so lapsed records cannot pile up faster than they are swept.
const minSwept = 1024

func (c *Checkpoint) writeKeyRecords(batch *statedb.Batch) {
	space := c.Meta.Space
	if c.sweep != nil {
		batch.SweepLapsed(space.ID, c.Meta.Span, c.Meta.Time, minSwept+2*len(c.keys.keyRecords), c.sweep)
	}
	for id, a := range c.keys.keyRecords {
		batch.PutKeyRecord(space.ID, statedb.KeyRecord{Kind: id.kind, Position: space.Position(id.key), Name: id.name, Time: a.time, Value: a.value})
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
