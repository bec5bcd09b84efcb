package statedb

import (
	"fmt"
	"runtime"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/storage/pebbledb"
)

const (
	// baseLevelBytes is the size of the first level beneath the flushed tables.
	baseLevelBytes  = 256 << 20
	bloomBitsPerKey = 10
	tableBytes      = 8 << 20
	// blockBytes is what is read, checked and decompressed for one key that is not in memory.
	blockBytes = 4 << 10
	// reclaimDelay is how long a deleted span may wait for the flush that starts to free its space.
	reclaimDelay = 10 * time.Second
)

// DB is a node's state DB.
type DB struct {
	store     *pebbledb.DB
	fs        vfs.FS
	limits    limits
	unflushed sample
}

// limits are the sizes at which the DB changes its method.
type limits struct {
	// exactSize and exactMiddle bound the logical bytes that Size and Middle read.
	exactSize, exactMiddle int64
	// importMemory is the most that an import holds in memory, to install as a batch. An ingest
	// forces a flush and leaves small tables, which is too dear for each of many small shards.
	importMemory int
	// importTable ends an import's table, whose index and filter are in memory until then.
	importTable int
	// ingestBatch is the size from which a batch is written straight to tables. Each takes several syncs.
	ingestBatch int
}

// Open opens the state DB.
func Open(o pebbledb.Options) (*DB, error) {
	db := &DB{fs: o.FS, limits: limits{
		exactSize: 1 << 20, exactMiddle: 32 << 20, importMemory: 1 << 20, importTable: 32 << 20, ingestBatch: 512 << 10,
	}}
	if o.Small {
		// Low enough that small tests take every path.
		db.limits.importMemory, db.limits.importTable, db.limits.ingestBatch = 2<<10, 16<<10, 4<<10
	}
	sizes := o.Memory.OrAmple().StateDB
	tuning := &pebble.Options{
		MemTableSize:                uint64(sizes.MemTable),
		MemTableStopWritesThreshold: sizes.Unflushed / sizes.MemTable,
		CacheSize:                   int64(sizes.Cache),
		LBaseMaxBytes:               baseLevelBytes,
		L0CompactionThreshold:       sizes.CompactAt, // Filters keep overlapping flushes from slowing the read of a key.
		L0StopWritesThreshold:       sizes.StallAt,
		FlushDelayDeleteRange:       reclaimDelay,
		EventListener:               &pebble.EventListener{FlushEnd: func(pebble.FlushInfo) { db.unflushed.reset() }},
	}
	if compactions := o.Memory.OrAmple().Background(runtime.GOMAXPROCS(0)); !o.Small {
		tuning.CompactionConcurrencyRange = func() (int, int) { return 1, compactions }
	}
	tuning.Levels[0].FilterPolicy = bloom.FilterPolicy(bloomBitsPerKey)
	tuning.Levels[0].BlockSize = blockBytes
	tuning.TargetFileSizes[0] = tableBytes
	tuning.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	var err error
	db.store, err = pebbledb.Open(o, pebbledb.Format{Name: "state", Version: formatVersion, Kinds: prefixes()}, tuning)
	if err != nil {
		return nil, err
	}
	return db, nil
}

// Commits returns how many batches and imports are durable.
func (db *DB) Commits() pebbledb.Commits { return db.store.Commits() }

// Usage returns what the DB takes of its disk.
func (db *DB) Usage() pebbledb.Usage { return db.store.Usage() }

// Err returns the DB's first failure.
func (db *DB) Err() error { return db.store.Err() }

// Close closes the DB. Its iterators and exports must be closed, and no other call may be running.
func (db *DB) Close() error { return db.store.Close() }

func (db *DB) read(b bounds, read func(*pebble.Iterator) error) error {
	return db.store.Read(db.store.Pebble, b.lower, b.upper, read)
}

// malformed names only the kind of the record's key. The rest is a user's, and errors are logged.
func malformed(key []byte) error {
	return fmt.Errorf("a record of kind %.1q, whose key has %d bytes, is malformed", key, len(key))
}
