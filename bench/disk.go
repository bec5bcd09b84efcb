package main

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/shardd/shardd/bench/load"
)

// limit is what the physical limits have in common: they keep nothing, and may not fail.
type limit struct{}

func (limit) retries() bool { return true }

func (limit) Read(context.Context, string) ([]byte, error) { return nil, errors.ErrUnsupported }

// diskSystem is the cost of a sync, with no server.
type diskSystem struct{ limit }

func (diskSystem) name() string                        { return bareDisk }
func (diskSystem) build(context.Context, string) error { return nil }

func (diskSystem) settings() string {
	return "a physical limit. One writer appends to a file beside the servers' data, and calls fsync each time. " +
		"A log that overwrites space set aside can sync faster."
}

func (diskSystem) start(_ context.Context, servers *servers, _ shape) (cluster, error) {
	file, err := os.Create(filepath.Join(servers.dir, "appended"))
	return appender{file: file}, err
}

type appender struct {
	limit
	file *os.File
}

func (a appender) driver() load.Driver { return load.NewDriver(a) }
func (a appender) Close() error        { return errors.Join(a.file.Close(), os.Remove(a.file.Name())) }

func (a appender) Write(_ context.Context, _ string, value []byte) error {
	if _, err := a.file.Write(value); err != nil {
		return err
	}
	return a.file.Sync()
}

// syncedWriteRate returns the MiB a second at which a file in dir grows to mib MiB, with a sync after each.
func syncedWriteRate(dir string, mib int) (_ float64, err error) {
	file, err := os.CreateTemp(dir, "disk-")
	if err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, file.Close(), os.Remove(file.Name())) }()
	block := make([]byte, mebibyte)
	rand.Read(block)
	start := time.Now()
	for range mib {
		if _, err := file.Write(block); err != nil {
			return 0, err
		}
		if err := file.Sync(); err != nil {
			return 0, err
		}
	}
	return float64(mib) / time.Since(start).Seconds(), nil
}
