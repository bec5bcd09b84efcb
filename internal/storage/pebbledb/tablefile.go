package pebbledb

import (
	"bufio"
	"errors"
	"io/fs"
	"sync"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// tableBufferBytes is how much of a table goes in one system call. Pebble would make one for each block.
const tableBufferBytes = 256 << 10

var tableBuffers = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, tableBufferBytes) }}

// caching says what becomes of a table's pages in the kernel's cache, once they are on the disk.
type caching uint8

const (
	keepPages caching = iota
	// dropPages lets the next table take the same few pages. It would otherwise push out what is worth caching, and
	// pay for touching other memory.
	dropPages
)

// tableFile is a table that is being written, from its start to its end.
type tableFile struct {
	vfs.File
	buffer *bufio.Writer
	pages  caching
}

func newTableFile(file vfs.File, pages caching) *tableFile {
	buffer := tableBuffers.Get().(*bufio.Writer)
	buffer.Reset(file)
	return &tableFile{File: file, buffer: buffer, pages: pages}
}

func (f *tableFile) Write(p []byte) (int, error) { return f.buffer.Write(p) }

func (f *tableFile) Sync() error     { return errors.Join(f.buffer.Flush(), f.File.Sync()) }
func (f *tableFile) SyncData() error { return errors.Join(f.buffer.Flush(), f.File.SyncData()) }

func (f *tableFile) SyncTo(length int64) (full bool, _ error) {
	if err := f.buffer.Flush(); err != nil {
		return false, err
	}
	return f.File.SyncTo(length)
}

func (f *tableFile) Close() error {
	if f.buffer == nil {
		return fs.ErrClosed
	}
	err := f.buffer.Flush()
	f.buffer.Reset(nil)
	tableBuffers.Put(f.buffer)
	f.buffer = nil
	if f.pages == dropPages {
		dropFromPageCache(f.File, wholeFile)
	}
	return errors.Join(err, f.File.Close())
}

// wholeFile is the length that stands for all of a file.
const wholeFile = 0

// readOnce is a table that a compaction reads from its start to its end. It drops each page that it has passed.
type readOnce struct {
	vfs.File
	// afterRead is given the size of each read, and may sleep.
	afterRead func(bytes int)
}

func (f readOnce) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.File.ReadAt(p, offset)
	dropFromPageCache(f.File, offset+int64(n))
	f.afterRead(n)
	return n, err
}
