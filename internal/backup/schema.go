package backup

import (
	"cmp"

	"github.com/shardd/shardd/internal/schema"
	sharddpb "github.com/shardd/shardd/proto"
)

// schemasOf returns each different record that the parts have. A build must be checked against them one by one,
// since their union could have a member under both its old name and its new one.
func schemasOf(parts []*sharddpb.Part) (records [][]byte) {
	seen := map[string]bool{}
	for _, part := range parts {
		if record := part.GetExtent().GetSchemas(); len(record) > 0 && !seen[string(record)] {
			seen[string(record)] = true
			records = append(records, record)
		}
	}
	return records
}

// FirstBatch adds the shard's schemas to the batch of its first load, which may be nil, and returns that batch.
func (s Shard) FirstBatch(batch *sharddpb.Batch) *sharddpb.Batch {
	var all schema.Record
	for _, record := range schemasOf(s.Parts) {
		all = all.Union(schema.Record(record))
	}
	batch = cmp.Or(batch, new(sharddpb.Batch))
	batch.Schemas = []byte(all)
	return batch
}
