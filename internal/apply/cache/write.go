package cache

import (
	"cmp"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/statedb"
)

// WriteTo adds the layer's changes to batch. They go in order, which is what a memtable or a table takes fastest.
func (l *Layer) WriteTo(batch *statedb.Batch, space base.Space) {
	for changes := range slices.Chunk(l.sorted(space), fetchedTogether) {
		fetchValues(changes)
		for _, c := range changes {
			c.writeTo(batch, statedb.Key{Space: space.ID, Position: space.Position(c.Key)})
		}
	}
	records := make([]statedb.KeyRecord, 0, len(l.keyRecords))
	for id, r := range l.keyRecords { // unordered: they are sorted next.
		records = append(records, statedb.KeyRecord{
			Kind: id.Kind, Position: space.Position(id.Key), Name: id.Name, Time: r.Time, Value: r.Value,
		})
	}
	slices.SortFunc(records, func(a, b statedb.KeyRecord) int {
		return cmp.Or(cmp.Compare(a.Kind.Prefix, b.Kind.Prefix), cmp.Compare(a.Position, b.Position), cmp.Compare(a.Name, b.Name))
	})
	for _, r := range records {
		batch.PutKeyRecord(space.ID, r)
	}
}

// sorted returns the changes in order of position. It leaves l.order alone, which a scan may be using.
func (l *Layer) sorted(space base.Space) []*Change {
	ranks := l.ranked(space)
	slices.SortFunc(ranks, ranked.compare)
	changes := make([]*Change, len(ranks))
	for i, r := range ranks {
		changes[i] = r.Change
	}
	return changes
}

func (c *Change) writeTo(batch *statedb.Batch, key statedb.Key) {
	if c.Cleared || c.Revision == 0 {
		batch.ClearKey(key)
	}
	if c.Revision == 0 {
		return
	}
	batch.PutKey(key, c.Revision)
	for f := range c.Fields.All() {
		if f.Value != nil {
			batch.PutField(key, f.Name, f.Value)
		} else if !c.Cleared {
			batch.DeleteField(key, f.Name)
		}
	}
}
