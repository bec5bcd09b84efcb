// Package slotdir keeps a node's slots, and its process's crash output, in a directory of files. Nothing there is
// synced or needed for safety: the files only have to outlive a process, and the next start replaces them.
package slotdir

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"

	"github.com/shardd/shardd/internal/bar"
	"github.com/shardd/shardd/internal/bar/slot"
)

const (
	slotPrefix = "slot-"
	crashFile  = "crash"
	// maxCrashBytes is how much of the crash output is read. The goroutine that crashed comes first.
	maxCrashBytes = 256 << 10
)

// Read returns what the last process left in a directory, which need not exist.
func Read(path string) (remains slot.Remains, err error) {
	files, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return remains, nil
	}
	for _, file := range files {
		var data []byte
		var failed error
		switch name := file.Name(); {
		case name == crashFile:
			remains.CrashOutput, failed = readStart(filepath.Join(path, name), maxCrashBytes)
		case strings.HasPrefix(name, slotPrefix):
			data, failed = readStart(filepath.Join(path, name), slot.Bytes)
			remains.Slots = append(remains.Slots, data)
		}
		err = errors.Join(err, failed)
	}
	return remains, err
}

func readStart(path string, limit int) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, int64(limit)))
}

// Dir is the directory of one run of a node. Its methods are safe for concurrent use.
type Dir struct {
	path  string
	boot  uint64
	build bar.Build

	mu     sync.Mutex
	mapped [][]byte
}

// Create replaces a directory with an empty one. The Dir works even if that fails, but its slots may then
// not outlive the process.
func Create(path string, boot uint64, build bar.Build) (*Dir, error) {
	return &Dir{path: path, boot: boot, build: build}, errors.Join(os.RemoveAll(path), os.Mkdir(path, 0o700))
}

// NewSlot returns a slot for the calling goroutine, which is valid until Close. If it cannot have a file, as on
// a full disk, it returns the error together with a slot that ends with the process.
func (d *Dir) NewSlot() (*slot.Slot, error) {
	var header [64]byte
	owner := slot.Owner{Boot: d.boot, Build: d.build, Goroutine: slot.GoroutineIn(header[:runtime.Stack(header[:], false)])}
	d.mu.Lock()
	defer d.mu.Unlock()
	memory, err := mapFile(filepath.Join(d.path, fmt.Sprint(slotPrefix, len(d.mapped))))
	if err != nil {
		d.mapped = append(d.mapped, nil)
		return slot.New(make([]byte, slot.Bytes), owner), err
	}
	d.mapped = append(d.mapped, memory)
	return slot.New(memory, owner), nil
}

func mapFile(path string) ([]byte, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// A hole in the file would need room at the first note, and a full disk would then end the process.
	if _, err := file.Write(make([]byte, slot.Bytes)); err != nil {
		return nil, err
	}
	return syscall.Mmap(int(file.Fd()), 0, slot.Bytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
}

// Close releases the slots, of which none may be in use.
func (d *Dir) Close() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, memory := range d.mapped {
		if memory != nil {
			err = errors.Join(err, syscall.Munmap(memory))
		}
	}
	d.mapped = nil
	return err
}
