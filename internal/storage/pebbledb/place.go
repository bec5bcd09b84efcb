package pebbledb

import (
	"errors"
	"fmt"
	"io/fs"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// ErrDisplaced marks a directory that was deleted, moved or replaced while it was open.
var ErrDisplaced = errors.New("deleted, moved or replaced while the node ran")

// Displaced describes the loss of the file at path from under a running node.
func Displaced(path string) error {
	return fmt.Errorf("%q was %w, so what the node writes would not be there at its next start; "+
		"if the directory was moved, put it back or give its new path, and if it is gone, start the node empty",
		path, ErrDisplaced)
}

// Anchor ties a path to the file that was opened there. An open file can still be written and synced when
// its name is gone, so no write reports that. A nil Anchor always holds.
type Anchor struct {
	path string
	file fileID
}

// NewAnchor anchors the file that is now at path. It returns nil on a simulated file system.
func NewAnchor(fsys vfs.FS, path string) (*Anchor, error) {
	if vfs.Root(fsys) != vfs.Default {
		return nil, nil
	}
	file, err := identify(path)
	if err != nil {
		return nil, Failed(path, err)
	}
	return &Anchor{path, file}, nil
}

// Check fails unless the path still leads to the file.
func (a *Anchor) Check() error {
	if a == nil {
		return nil
	}
	found, err := identify(a.path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR), err == nil && !found.is(a.file):
		return Displaced(a.path)
	case err != nil:
		return Failed(a.path, err)
	}
	return nil
}

// anchorWAL follows Pebble to a new WAL. The last one is still needed, so it must be there too.
func (db *DB) anchorWAL(path string) {
	if db.CheckInPlace() != nil {
		return
	}
	anchor, err := NewAnchor(db.fs, path)
	if err != nil {
		db.fault.set(err)
	}
	db.wal.Store(anchor)
}

// CheckInPlace fails the DB if its current WAL is not where the next start would look for it. The DB then
// changes no file, so it leaves alone whatever has taken its place. It is safe from any goroutine.
func (db *DB) CheckInPlace() error {
	anchor := db.wal.Load()
	// Pebble may have moved on to another WAL meanwhile, and deleted or renamed this one.
	if err := anchor.Check(); err != nil && db.wal.Load() == anchor {
		db.fault.set(err)
	}
	return db.Err()
}
