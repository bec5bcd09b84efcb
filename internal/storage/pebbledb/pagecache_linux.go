package pebbledb

import (
	"github.com/cockroachdb/pebble/v2/vfs"
	"golang.org/x/sys/unix"
)

// dropFromPageCache frees the cached pages at the start of a file that has been synced. It is only advice, so it cannot fail.
func dropFromPageCache(file vfs.File, length int64) {
	if fd := file.Fd(); fd != vfs.InvalidFd {
		_ = unix.Fadvise(int(fd), 0, length, unix.FADV_DONTNEED)
	}
}
