package pebbledb

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// fileID tells one file from another, whatever their names.
type fileID struct {
	major, minor uint32
	inode        uint64
}

func (id fileID) is(other fileID) bool { return id == other }

// identify does not ask for the file's times. Once those have been read, Linux gives the next write a time of its own,
// and so the next sync must store the inode as well.
func identify(path string) (fileID, error) {
	var found unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &found)
	for errors.Is(err, unix.EINTR) {
		err = unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO, &found)
	}
	// A kernel before 4.11 lacks the call, and a container's filter of that time forbids it.
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) {
		var old unix.Stat_t
		err = unix.Stat(path, &old)
		found.Dev_major, found.Dev_minor, found.Ino = unix.Major(old.Dev), unix.Minor(old.Dev), old.Ino
	}
	if err != nil {
		return fileID{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return fileID{found.Dev_major, found.Dev_minor, found.Ino}, nil
}
