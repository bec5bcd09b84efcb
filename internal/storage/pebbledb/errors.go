package pebbledb

import (
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"syscall"
)

var (
	// ErrDamaged marks stored data that is corrupt or missing.
	ErrDamaged = errors.New("damaged")
	// ErrNewerFormat marks data that a later build wrote.
	ErrNewerFormat = errors.New("newer format")
	// ErrForeign marks data that is not this node's.
	ErrForeign = errors.New("not this node's data")
)

// StartEmpty is the remedy for all damage: a node that may have lost what it promised must not
// vote again.
const StartEmpty = "move the data directory aside (and the log directory, if it has its own) " +
	"and start the node empty, so that it joins as a new node"

// Damaged describes damage at path, and what to do about it.
func Damaged(path string, cause error) error {
	return fmt.Errorf("%q is %w: %w; %s", path, ErrDamaged, cause, StartEmpty)
}

// Newer refuses what a later build wrote at path.
func Newer(path string, cause error) error {
	return fmt.Errorf("%q has a %w: %w; run a newer build", path, ErrNewerFormat, cause)
}

// NewerFormat is Newer for what records its version.
func NewerFormat(path string, found, known uint32) error {
	return Newer(path, fmt.Errorf("version %d, and this build reads version %d", found, known))
}

// Failed describes an error of the disk or the system at path, which leaves the data sound.
func Failed(path string, cause error) error {
	remedy := "check the disk, its permissions and the process's limits"
	if errors.Is(cause, syscall.ENOSPC) || errors.Is(cause, syscall.EDQUOT) {
		remedy = "free some space"
	}
	return fmt.Errorf("storage at %q failed: %w; %s, then start the node again", path, cause, remedy)
}

// Explain describes an error from reading path. Pebble does not mark all the damage that it finds,
// so damage is whatever the system did not report, and any file that is missing.
func Explain(path string, cause error) error {
	if _, ok := errors.AsType[syscall.Errno](cause); ok && !errors.Is(cause, fs.ErrNotExist) {
		return Failed(path, cause)
	}
	return Damaged(path, cause)
}

// fault holds a DB's first failure.
type fault struct {
	first atomic.Pointer[error]
}

func (f *fault) set(err error) { f.first.CompareAndSwap(nil, &err) }

func (f *fault) get() error {
	if err := f.first.Load(); err != nil {
		return *err
	}
	return nil
}
