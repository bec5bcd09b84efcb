package pebbledb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// DB is an open Pebble DB. One goroutine at a time may call Commit, CommitAsTables or Ingest.
type DB struct {
	// Pebble is for reading. Pass what it returns through Check.
	Pebble *pebble.DB

	fs      vfs.FS
	dir     string
	options *pebble.Options
	logger  *slog.Logger
	fault   fault
	// commits rises only after a commit is durable.
	commits atomic.Uint64

	wals      walFS
	batches   batchPool
	reclaimer reclaimer
	throttle  throttle
	// wal anchors the current WAL.
	wal atomic.Pointer[Anchor]
}

// Commits returns how many commits are durable.
func (db *DB) Commits() Commits { return Commits(db.commits.Load()) }

// Err returns the DB's first failure, which may have come from Pebble's background work.
func (db *DB) Err() error { return db.fault.get() }

// Check takes the outcome of a call into Pebble, and returns the DB's first failure.
func (db *DB) Check(err error) error {
	if err != nil {
		db.fault.set(Explain(db.dir, err))
	}
	return db.Err()
}

// Fail makes err, as it is, the DB's failure, and returns the first one.
func (db *DB) Fail(err error) error {
	db.fault.set(err)
	return db.Err()
}

// Damagedf fails the DB because of something wrong with its contents.
func (db *DB) Damagedf(format string, args ...any) error {
	return db.Fail(Damaged(db.dir, fmt.Errorf(format, args...)))
}

// Get returns a copy of key's value in from, which is the DB or a snapshot of it.
func (db *DB) Get(from pebble.Reader, key []byte) ([]byte, bool, error) {
	value, closer, err := from.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return nil, false, db.Err()
	}
	if err != nil {
		return nil, false, db.Check(err)
	}
	value = append(make([]byte, 0, len(value)), value...)
	return value, true, db.Check(closer.Close())
}

// ValueSize returns the length of key's value, and whether it has one.
func (db *DB) ValueSize(key []byte) (int, bool, error) {
	value, closer, err := db.Pebble.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return 0, false, db.Err()
	}
	if err != nil {
		return 0, false, db.Check(err)
	}
	return len(value), true, db.Check(closer.Close())
}

// Iter returns an iterator over from's keys in [lower, upper).
func (db *DB) Iter(from pebble.Reader, lower, upper []byte) (*pebble.Iterator, error) {
	it, err := from.NewIter(&pebble.IterOptions{LowerBound: lower, UpperBound: upper})
	if err != nil {
		return nil, db.Check(err)
	}
	return it, nil
}

// Read runs read with an iterator over from's keys in [lower, upper). An iterator that fails just
// seems to end, so its error outranks whatever read concluded.
func (db *DB) Read(from pebble.Reader, lower, upper []byte, read func(*pebble.Iterator) error) error {
	it, err := db.Iter(from, lower, upper)
	if err != nil {
		return err
	}
	err = read(it)
	if failed := it.Close(); failed != nil {
		return db.Check(failed)
	}
	return db.Check(err)
}

// Commit makes batch durable, atomically, and takes it back.
func (db *DB) Commit(batch *pebble.Batch) error {
	defer db.batches.recycle(batch)
	if err := db.Err(); err != nil || batch.Empty() {
		return err
	}
	if err := batch.Merge([]byte(ledgerKey), db.nextInLedger(), nil); err != nil {
		return db.Check(err)
	}
	return db.count(batch.Commit(pebble.Sync))
}

// NewTable starts a table file for Ingest. Closing the writer syncs the file. A failure to write it
// is not the DB's. The table is one of many that nothing is about to read, so it is kept out of the page cache.
func (db *DB) NewTable(path string) (*sstable.Writer, error) { return db.newTable(path, dropPages) }

func (db *DB) newTable(path string, pages caching) (*sstable.Writer, error) {
	file, err := db.fs.Create(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	// Syncing as it goes keeps one large sync from holding up the log's.
	file = vfs.NewSyncingFile(newTableFile(file, pages), vfs.SyncingFileOptions{BytesPerSync: db.options.BytesPerSync})
	options := db.options.MakeWriterOptions(0, db.Pebble.TableFormat())
	return sstable.NewWriter(objstorageprovider.NewFileWritable(file), options), nil
}

// Ingest moves tables, which must not overlap, into the DB as one durable commit. It writes one more
// at ledgerPath, since an ingest is atomic only with itself.
func (db *DB) Ingest(tables []string, ledgerPath string) error {
	if err := db.Err(); err != nil {
		return err
	}
	table, err := db.NewTable(ledgerPath)
	if err == nil {
		err = errors.Join(table.Merge([]byte(ledgerKey), db.nextInLedger()), table.Close())
	}
	if err != nil {
		return Failed(ledgerPath, err)
	}
	return db.count(db.Pebble.Ingest(context.Background(), append([]string{ledgerPath}, tables...)))
}

func (db *DB) nextInLedger() []byte {
	return (&ledger{held: 1, latest: db.Commits() + 1}).encode()
}

// count takes the outcome of a commit. One that went into a deleted file is not durable.
func (db *DB) count(outcome error) error {
	if err := cmp.Or(db.CheckInPlace(), db.Check(outcome)); err != nil {
		return err
	}
	db.commits.Add(1)
	return nil
}

// Close closes the DB, whose iterators and snapshots must be closed already. It returns the DB's
// first failure, if there was one.
func (db *DB) Close() error {
	db.reclaimer.close()
	if err := db.Pebble.Close(); err != nil {
		return db.Fail(fmt.Errorf("closing %q: %w", db.dir, err))
	}
	return db.Err()
}
