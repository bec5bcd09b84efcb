package pebbledb

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/memory"
)

// Mode says what Open may do to the directory.
type Mode uint8

const (
	// Existing opens a DB that must be there.
	Existing Mode = iota
	// Create makes a DB where there is none.
	Create
	// Inspect opens an existing DB for reading, changes no file, and refuses all that a later build wrote.
	Inspect
)

// Options says which DB to open, and how.
type Options struct {
	FS   vfs.FS
	Dir  string
	Mode Mode
	// Node is whose DB it must be.
	Node base.NodeID
	// Logger may be nil.
	Logger *slog.Logger
	// Small trades speed under load for little memory and a quick Open.
	Small bool
	// SeldomRead keeps the DB's tables out of the kernel's page cache. No reader waits for such a DB's compactions, so they
	// are also throttled, unless Small is set.
	SeldomRead bool
	// Memory sizes the caches and memtables, unless Small is set. The zero value is ample.
	Memory memory.Shares
}

const (
	// ownerKey holds version[4] node[8] name. That layout is the same in every version.
	ownerKey  = "\x00owner"
	ledgerKey = "\x00ledger"

	// stallMemTables lets writes go on through two flushes, unless the caller asks for more.
	stallMemTables = 3

	smallMemTableBytes = 64 << 10
	smallCacheBytes    = 1 << 20
	// smallCompactAt keeps few tables overlapping, since every range that is read opens each of them.
	smallCompactAt = 4
)

// Open opens a DB and checks that it is whole, and the one that was asked for. tuning holds the
// caller's sizes and table options, and is changed.
func Open(o Options, format Format, tuning *pebble.Options) (*DB, error) {
	if o.Mode == Inspect {
		if err := checkPebbleFormat(o); err != nil {
			return nil, err
		}
	}
	db := &DB{fs: o.FS, dir: o.Dir, options: tuning, logger: cmp.Or(o.Logger, slog.New(slog.DiscardHandler))}
	db.configure(o)
	tuning.FileCache = newFileCache(o.Small)
	defer tuning.FileCache.Unref() // An open DB has a reference of its own.
	var err error
	db.Pebble, err = pebble.Open(o.Dir, tuning)
	if err != nil {
		return nil, db.Check(err)
	}
	if o.Mode == Create {
		err = db.claim(o.Node, format)
	} else {
		err = db.checkOwner(o.Node, format)
	}
	if err == nil && o.Mode != Create {
		err = db.readLedger()
	}
	if err == nil && o.Mode == Inspect {
		err = db.checkKinds(format.Kinds)
	}
	if err != nil {
		_ = db.Close() // It can only repeat err.
		return nil, err
	}
	if !o.Small {
		db.startReclaiming(o.Mode)
	}
	return db, nil
}

func (db *DB) configure(o Options) {
	p := db.options
	db.wals.fuse = &fuse{FS: o.FS, dir: o.Dir, fault: &db.fault}
	p.FS, db.wals.zeroingStep = &db.wals, zeroingStep
	p.Logger = logger{log: db.logger, dir: o.Dir, fault: &db.fault}
	p.Comparer, p.Merger = discreetComparer(), ledgerMerger()
	p.FormatMajorVersion = pebbleFormat
	p.ErrorIfExists, p.ErrorIfNotExists, p.ReadOnly = o.Mode == Create, o.Mode != Create, o.Mode == Inspect
	p.L0StopWritesThreshold = cmp.Or(p.L0StopWritesThreshold, memory.Ample().StateDB.StallAt)
	p.MemTableStopWritesThreshold = max(p.MemTableStopWritesThreshold, stallMemTables)
	// An ingest is then one edit of the MANIFEST, after the commits that came before it.
	p.Experimental.DisableIngestAsFlushable = func() bool { return true }

	p.EventListener = cmp.Or(p.EventListener, &pebble.EventListener{})
	if o.SeldomRead {
		db.wals.tablePages, db.wals.compactionRead = dropPages, db.compactionRead
		if !o.Small {
			db.throttle.attach(p)
		}
	}
	p.EventListener.BackgroundError = func(err error) {
		if !errors.Is(err, pebble.ErrCancelledCompaction) {
			db.fault.set(Explain(o.Dir, err))
		}
	}
	p.EventListener.WALCreated = func(info pebble.WALCreateInfo) {
		db.wals.latest.Store(uint64(info.FileNum))
		db.anchorWAL(info.Path)
	}
	p.EventListener.DataCorruption = func(info pebble.DataCorruptionInfo) {
		db.fault.set(Damaged(info.Path, info.Details))
	}

	if o.Small {
		p.MemTableSize, p.MemTableStopWritesThreshold, p.CacheSize = smallMemTableBytes, stallMemTables, smallCacheBytes
		db.wals.zeroingStep = smallZeroingStep
		p.FlushDelayDeleteRange, p.L0CompactionThreshold = 0, smallCompactAt
		p.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionNone })
	}
	p.DisableTableStats = o.Small
	p.EnsureDefaults()
}

func (db *DB) claim(node base.NodeID, format Format) error {
	// A new DB's first WAL is in Pebble's oldest format. A flush starts another.
	if err := db.Check(db.Pebble.Flush()); err != nil {
		return err
	}
	owner := binary.LittleEndian.AppendUint32(nil, format.Version)
	owner = binary.LittleEndian.AppendUint64(owner, uint64(node))
	batch := db.Pebble.NewBatch()
	if err := batch.Set([]byte(ownerKey), append(owner, format.Name...), nil); err != nil {
		return db.Check(err)
	}
	return db.Commit(batch)
}

func (db *DB) checkOwner(node base.NodeID, format Format) error {
	const nodeAt, nameAt = 4, 12
	owner, _, err := db.Get(db.Pebble, []byte(ownerKey))
	if err != nil {
		return err
	}
	if len(owner) < nameAt {
		return db.Damagedf("it does not say which node it belongs to")
	}
	if version := binary.LittleEndian.Uint32(owner); version > format.Version {
		return NewerFormat(db.dir, version, format.Version)
	}
	found, name := base.NodeID(binary.LittleEndian.Uint64(owner[nodeAt:])), string(owner[nameAt:])
	if found != node || name != format.Name {
		return fmt.Errorf("%q is %w: it holds the %q DB of node %d, where the %q DB of node %d should be; "+
			"put the right one back, or %s", db.dir, ErrForeign, name, found, format.Name, node, StartEmpty)
	}
	return nil
}

func (db *DB) readLedger() error {
	encoded, _, err := db.Get(db.Pebble, []byte(ledgerKey))
	if err != nil {
		return err
	}
	var l ledger
	if err := l.add(encoded); err != nil {
		return db.Check(err)
	}
	if l.held != l.latest {
		return db.Damagedf("it holds only %d of its first %d commits", l.held, l.latest)
	}
	db.commits.Store(uint64(l.latest))
	return nil
}
