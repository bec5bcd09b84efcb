package pebbledb

import "github.com/cockroachdb/pebble/v2/vfs"

// Usage is what a DB takes of its disk, in bytes.
type Usage struct {
	Files uint64
	// CompactionDebt estimates what must still be rewritten. If it keeps growing, writes will stall.
	CompactionDebt uint64
}

// Usage may wait for a write to the disk. It measures the files itself, since Pebble goes on counting the
// WALs that have been emptied at their old size.
func (db *DB) Usage() Usage {
	usage := Usage{CompactionDebt: db.Pebble.Metrics().Compact.EstimatedDebt}
	names, _ := db.fs.List(db.dir) // A directory that cannot be read fails the next write.
	for _, name := range names {
		if info, err := db.fs.Stat(db.fs.PathJoin(db.dir, name)); err == nil {
			usage.Files += uint64(info.Size())
		}
	}
	return usage
}

// DiskUsage returns the size and free space of the file system that holds path, and whether it can tell.
// Some FUSE and network file systems fail statfs, and others answer it with zeros. A full one still has a size.
func DiskUsage(fsys vfs.FS, path string) (vfs.DiskUsage, bool) {
	usage, err := fsys.GetDiskUsage(path)
	return usage, err == nil && usage.TotalBytes > 0
}

// GetDiskUsage answers with the one error that Pebble does not take for a failure of the disk.
func (f *fuse) GetDiskUsage(path string) (vfs.DiskUsage, error) {
	usage, known := DiskUsage(f.FS, path)
	if !known {
		return vfs.DiskUsage{}, vfs.ErrUnsupported
	}
	return usage, nil
}
