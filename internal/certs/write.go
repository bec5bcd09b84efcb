package certs

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const (
	private   fs.FileMode = 0o600
	public    fs.FileMode = 0o644
	directory fs.FileMode = 0o755
)

type newFile struct {
	name string
	text []byte
	mode fs.FileMode
}

// writeNew writes all the files or none, and never over one that exists.
func writeNew(dir string, files ...newFile) error {
	if err := os.MkdirAll(dir, directory); err != nil {
		return fmt.Errorf("cannot make the directory: %w", err)
	}
	for i, f := range files {
		path := filepath.Join(dir, f.name)
		err := f.create(path)
		if err == nil {
			continue
		}
		if errors.Is(err, fs.ErrExist) {
			err = fmt.Errorf("%s exists, and is never overwritten: give a new directory", path)
		}
		for _, written := range files[:i] {
			err = errors.Join(err, os.Remove(filepath.Join(dir, written.name)))
		}
		return err
	}
	return nil
}

func (f newFile) create(path string) error {
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, f.mode)
	if err != nil {
		return err
	}
	_, err = out.Write(f.text)
	err = errors.Join(err, out.Sync(), out.Close())
	if err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
