package disk

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"unicode/utf8"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/internal/storage/pebbledb"
	"github.com/shardd/shardd/internal/storage/statedb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/logdb"
)

// dirMode keeps users' data from the machine's other accounts.
const dirMode = 0o700

// Options says which directory to open, and for whom.
type Options struct {
	// FS is nil for the real file system.
	FS vfs.FS
	// Dir is the data directory. LogDir, unless it is empty, holds the log in its place.
	Dir, LogDir string
	// Name is the node's name.
	Name string
	// NewID becomes the node's ID if the directory is new.
	NewID base.NodeID
	// Logger may be nil.
	Logger *slog.Logger
	// ReserveBytes is the free space that an FSM's image may not use up.
	ReserveBytes uint64
	// AcceptOlderCopy is the code of a finding, in spite of which the directory is to be opened.
	AcceptOlderCopy string
	// Small asks for tiny caches and memtables and a quick Open, for the simulator and tests.
	Small bool
	// Memory sizes the caches and memtables otherwise. The zero value is ample.
	Memory memory.Shares
}

// Open opens a node's data directory, or makes it if it is missing or empty.
func Open(o Options) (*Disk, error) {
	if o.FS == nil {
		o.FS = vfs.Default
	}
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	if !utf8.ValidString(o.Name) {
		return nil, fmt.Errorf("the node's name %q is not valid UTF-8; choose another", o.Name)
	}
	l, err := newLayout(o)
	if err != nil {
		return nil, err
	}
	d := &Disk{layout: l, logger: o.Logger, reserve: o.ReserveBytes}
	if err := d.open(o); err != nil {
		_ = d.release() // err is the cause of whatever else goes wrong.
		return nil, err
	}
	return d, nil
}

func (d *Disk) open(o Options) error {
	// The first survey keeps lock files out of the wrong directory. Only the second can be trusted.
	if _, err := d.survey(o.Name); err != nil {
		return err
	}
	if err := d.lock(); err != nil {
		return err
	}
	l, err := d.survey(o.Name)
	if err != nil {
		return err
	}
	if l.Boot == 0 {
		l, err = d.create(o, cmp.Or(l.Node, o.NewID))
	} else {
		err = d.inspect(o, l.Node)
		if err == nil {
			err = d.openDBs(o, l.Node, pebbledb.Existing)
		}
	}
	if err != nil {
		return err
	}
	if err := d.clearStaging(); err != nil {
		return err
	}
	d.makePrivate()
	if err := d.openWatermarks(); err != nil {
		return err
	}
	d.addresses = d.readAddresses()
	return d.countStart(l)
}

func (d *Disk) lock() error {
	for _, dir := range d.directories() {
		if err := dir.fs.MkdirAll(dir.path, dirMode); err != nil {
			return unusable(dir.path, err)
		}
		lock, err := dir.fs.Lock(dir.join(lockFile))
		if _, unopened := errors.AsType[*fs.PathError](err); unopened {
			return dir.failed(err)
		}
		if err != nil {
			return fmt.Errorf("%q is %w by another node (%w); stop that one, or give this one a directory of its own", dir.path, ErrInUse, err)
		}
		d.locks = append(d.locks, lock)
	}
	return nil
}

// create labels the directories before it puts anything in them, so that what a crash leaves is
// known to be this node's, and unfinished.
func (d *Disk) create(o Options, node base.NodeID) (label, error) {
	if node == 0 || node > base.MaxNodeID {
		return label{}, fmt.Errorf("a new node needs an ID from 1 to %d, not %d", base.MaxNodeID, node)
	}
	labels := []label{{Node: node, Name: o.Name, Holds: holdsBoth}, {Node: node, Name: o.Name, Holds: holdsLog}}
	if d.separate() {
		labels[0].Holds = holdsState
	}
	for i, dir := range d.directories() {
		if err := dir.syncParents(); err != nil {
			return label{}, err
		}
		if err := dir.writeLabel(labels[i]); err != nil {
			return label{}, err
		}
	}
	for _, unfinished := range []string{d.log.join(logDir), d.data.join(stateDir)} {
		if err := o.FS.RemoveAll(unfinished); err != nil {
			return label{}, pebbledb.Failed(unfinished, err)
		}
	}
	return labels[0], d.openDBs(o, node, pebbledb.Create)
}

// inspect looks for loss with the DBs open only for reading. Opened for writing, Pebble would delete
// the files that it does not know, and with them any chance of a repair.
func (d *Disk) inspect(o Options, node base.NodeID) error {
	err := d.openDBs(o, node, pebbledb.Inspect)
	if err == nil {
		err = d.checkWatermarks()
	}
	if err == nil {
		err = d.checkKnown()
	}
	if err == nil {
		_, err = d.takeStock()
	}
	if err == nil {
		err = d.readLineage(o.AcceptOlderCopy)
	}
	err = cmp.Or(err, d.closeDBs())
	d.Log, d.State = nil, nil
	return err
}

// checkKnown refuses stored messages with fields that the next write of them would drop.
func (d *Disk) checkKnown() error {
	states, err := d.State.States()
	if err != nil {
		return err
	}
	standing, err := d.State.Standing()
	if err != nil {
		return err
	}
	unknown := wire.CheckKnown(standing)
	for _, state := range states {
		unknown = cmp.Or(unknown, wire.CheckKnown(state))
	}
	if unknown != nil {
		return pebbledb.Newer(d.data.join(stateDir), unknown)
	}
	return nil
}

func (d *Disk) openDBs(o Options, node base.NodeID, mode pebbledb.Mode) (err error) {
	options := pebbledb.Options{FS: o.FS, Dir: d.log.join(logDir), Mode: mode, Node: node, Logger: o.Logger, Small: o.Small, Memory: o.Memory}
	d.Log, err = logdb.Open(options)
	if err != nil {
		return err
	}
	options.Dir = d.data.join(stateDir)
	d.State, err = statedb.Open(options)
	return err
}

func (d *Disk) clearStaging() error {
	err := d.data.fs.RemoveAll(d.data.join(stagingDir))
	if err == nil {
		err = d.data.fs.MkdirAll(d.data.join(stagingDir), dirMode)
	}
	return d.data.failed(err)
}
