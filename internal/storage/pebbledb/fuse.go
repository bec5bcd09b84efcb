package pebbledb

import (
	"errors"
	"strings"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// fuse is a file system that blows at the first failed write or sync.
//
// Pebble cannot return such a failure. In its WAL it panics with its locks in disarray, in its
// MANIFEST it ends the process from a background goroutine, and in a flush it retries for ever
// while writers, and Open, wait. So the fuse records the failure in fault and tells Pebble that all
// went well. From then on it drops every change and opens no file, so that Pebble runs on to a
// clean Close without touching the disk. DB looks at fault after each call into Pebble, and so
// never reports a dropped write as done.
type fuse struct {
	vfs.FS
	dir   string
	fault *fault
}

func (f *fuse) blown() bool { return f.fault.get() != nil }

// attempt runs change unless the fuse has blown, and blows it if change fails.
func (f *fuse) attempt(change func() error) {
	if f.blown() {
		return
	}
	if err := change(); err != nil {
		f.fault.set(Failed(f.dir, err))
	}
}

// unlessBlown runs a change whose failure Pebble copes with.
func (f *fuse) unlessBlown(change func() error) error {
	if f.blown() {
		return nil
	}
	return change()
}

func (f *fuse) openForWrite(open func() (vfs.File, error)) (vfs.File, error) {
	var file vfs.File
	f.attempt(func() error {
		opened, err := open()
		if err == nil {
			file = opened
		}
		return err
	})
	if file == nil {
		file = vfs.NewMemFile(nil)
	}
	return &fusedFile{File: file, fuse: f}, nil
}

// Create syncs the directory before a marker. Pebble makes a new MANIFEST and the marker that names
// it durable with one sync of their directory, and a power cut during that could keep only the marker.
func (f *fuse) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	if strings.HasPrefix(f.PathBase(name), "marker.manifest.") {
		f.attempt(func() error { return SyncDir(f.FS, f.dir) })
	}
	return f.openForWrite(func() (vfs.File, error) { return f.FS.Create(name, category) })
}

func (f *fuse) ReuseForWrite(old, name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	return f.openForWrite(func() (vfs.File, error) { return f.FS.ReuseForWrite(old, name, category) })
}

func (f *fuse) OpenReadWrite(name string, category vfs.DiskWriteCategory, opts ...vfs.OpenOption) (vfs.File, error) {
	return f.openForWrite(func() (vfs.File, error) { return f.FS.OpenReadWrite(name, category, opts...) })
}

func (f *fuse) OpenDir(name string) (vfs.File, error) {
	dir, err := f.FS.OpenDir(name)
	if err != nil {
		return nil, err
	}
	return &fusedFile{File: dir, fuse: f}, nil
}

func (f *fuse) Rename(old, name string) error {
	f.attempt(func() error { return f.FS.Rename(old, name) })
	return nil
}

func (f *fuse) Link(old, name string) error {
	return f.unlessBlown(func() error { return f.FS.Link(old, name) })
}

func (f *fuse) Remove(name string) error {
	return f.unlessBlown(func() error { return f.FS.Remove(name) })
}

func (f *fuse) RemoveAll(name string) error {
	return f.unlessBlown(func() error { return f.FS.RemoveAll(name) })
}

func (f *fuse) Open(name string, opts ...vfs.OpenOption) (vfs.File, error) {
	if err := f.fault.get(); err != nil {
		return nil, err
	}
	return f.FS.Open(name, opts...)
}

// Stat fails once the fuse has blown, because Pebble takes a table of the wrong size as fatal.
func (f *fuse) Stat(name string) (vfs.FileInfo, error) {
	if err := f.fault.get(); err != nil {
		return nil, err
	}
	return f.FS.Stat(name)
}

// List hides its failure too. Pebble's Open lists the directory after it has started compactions,
// and an error then would leave them running on a DB that it has torn down.
func (f *fuse) List(dir string) ([]string, error) {
	names, err := f.FS.List(dir)
	if err != nil {
		f.fault.set(Explain(f.dir, err))
	}
	return names, nil
}

func (f *fuse) Unwrap() vfs.FS { return f.FS }

type fusedFile struct {
	vfs.File
	fuse *fuse
}

func (f *fusedFile) Write(p []byte) (int, error) {
	f.fuse.attempt(func() error {
		_, err := f.File.Write(p)
		return err
	})
	return len(p), nil
}

func (f *fusedFile) WriteAt(p []byte, offset int64) (int, error) {
	f.fuse.attempt(func() error {
		_, err := f.File.WriteAt(p, offset)
		return err
	})
	return len(p), nil
}

func (f *fusedFile) Preallocate(offset, length int64) error {
	return f.fuse.unlessBlown(func() error { return f.File.Preallocate(offset, length) })
}

func (f *fusedFile) Sync() error {
	f.fuse.attempt(f.File.Sync)
	return nil
}

func (f *fusedFile) SyncData() error {
	f.fuse.attempt(f.File.SyncData)
	return nil
}

func (f *fusedFile) SyncTo(length int64) (full bool, _ error) {
	f.fuse.attempt(func() (err error) {
		full, err = f.File.SyncTo(length)
		return err
	})
	return full, nil
}

// Stat is part of reusing a WAL, where Pebble takes any failure as fatal.
func (f *fusedFile) Stat() (vfs.FileInfo, error) {
	info, err := f.File.Stat()
	if err != nil {
		f.fuse.fault.set(Failed(f.fuse.dir, err))
		return vfs.NewMemFile(nil).Stat()
	}
	return info, nil
}

func (f *fusedFile) Close() error {
	if err := f.File.Close(); err != nil {
		f.fuse.fault.set(Failed(f.fuse.dir, err))
	}
	return nil
}

// SyncDir makes the names in a directory durable.
func SyncDir(fs vfs.FS, path string) error {
	dir, err := fs.OpenDir(path)
	if err != nil {
		return err
	}
	return errors.Join(dir.Sync(), dir.Close())
}
