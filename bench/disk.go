package main

import (
	"crypto/rand"
	"errors"
	"os"
	"time"
)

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
