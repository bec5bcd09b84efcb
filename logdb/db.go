package logdb

import (
	"github.com/cockroachdb/pebble/v2"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/storage/pebbledb"
)

const (
	// Entries are seldom read back, and then once and in order, so blocks are large.
	blockBytes = 64 << 10
	tableBytes = 32 << 20
	// baseLevelBytes keeps a busy log in one level beneath the flushed tables.
	baseLevelBytes = 1 << 30
)

// DB is a node's log DB.
type DB struct {
	store *pebbledb.DB

	// The rest belongs to the goroutine that commits.
	groups map[base.GroupID]*outline
	// These are scratch space.
	places            []place
	key, limit, value []byte
}

// Open opens the log DB.
func Open(o pebbledb.Options) (*DB, error) {
	sizes := o.Memory.OrAmple().LogDB
	tuning := &pebble.Options{
		MemTableSize: uint64(sizes.MemTable), MemTableStopWritesThreshold: sizes.Unflushed / sizes.MemTable,
		CacheSize: int64(sizes.Cache),
		// The more flushes gather, the more of their entries are truncated by then, and are not written again. Value
		// separation would spare the rest too, but Pebble 2.1 panics at a blob file that is damaged or missing.
		L0CompactionThreshold: sizes.CompactAt, L0StopWritesThreshold: sizes.StallAt, LBaseMaxBytes: baseLevelBytes,
	}
	tuning.Levels[0].BlockSize = blockBytes
	tuning.TargetFileSizes[0] = tableBytes
	tuning.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	o.SeldomRead = true
	store, err := pebbledb.Open(o, pebbledb.Format{Name: "log", Version: formatVersion, Kinds: []byte{groupPrefix}}, tuning)
	if err != nil {
		return nil, err
	}
	db := &DB{store: store}
	if o.Mode != pebbledb.Inspect {
		db.groups, err = db.readOutlines()
		if err != nil {
			_ = store.Close() // It can only repeat err.
			return nil, err
		}
	}
	return db, nil
}

// Commits returns how many commits are durable. It is safe from any goroutine.
func (db *DB) Commits() pebbledb.Commits { return db.store.Commits() }

// Usage returns what the DB takes of its disk.
func (db *DB) Usage() pebbledb.Usage { return db.store.Usage() }

// Err returns the DB's first failure. It is safe from any goroutine.
func (db *DB) Err() error { return db.store.Err() }

// Close closes the DB. No other call may be running.
func (db *DB) Close() error { return db.store.Close() }
