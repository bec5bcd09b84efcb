package pebbledb

import (
	"math/bits"
	"sync"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/batchrepr"
)

// batchPool keeps one DB's spent batches for their memory. Pebble's own pool serves all DBs, so the log's many small
// batches would take the large buffers of checkpoints, and drop them.
type batchPool struct{ spent sync.Pool }

// NewBatch starts a batch with room for that many bytes, which spares a large one from being copied as it grows.
func (db *DB) NewBatch(bytes int) *pebble.Batch {
	bytes += batchrepr.HeaderLen
	if batch, ok := db.batches.spent.Get().(*pebble.Batch); ok && cap(batch.Repr()) >= bytes {
		return batch
	}
	// Rounding up lets batches of about the same size fit in each other's memory. An unusually large one is not kept.
	kept := int(db.options.MemTableSize + db.options.MemTableSize/2)
	room := max(bytes, min(1<<bits.Len(uint(bytes)), kept))
	return db.Pebble.NewBatchWithSize(room, pebble.WithMaxRetainedSizeBytes(kept))
}

// recycle takes a batch that is done with. If Pebble has kept its memory as a memtable, the batch no longer has that.
func (p *batchPool) recycle(batch *pebble.Batch) {
	batch.Reset()
	p.spent.Put(batch)
}
