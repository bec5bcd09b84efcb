//go:build !linux

package pebbledb

import (
	"io/fs"
	"os"
)

// fileID tells one file from another, whatever their names.
type fileID struct{ info fs.FileInfo }

func (id fileID) is(other fileID) bool { return os.SameFile(id.info, other.info) }

func identify(path string) (fileID, error) {
	info, err := os.Stat(path)
	return fileID{info}, err
}
