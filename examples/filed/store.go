package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
)

// errStale does not name the highest token, or the stale holder might take that up.
var errStale = errors.New("the fencing token is stale: the lock has had a later holder")

// store keeps each file in contents, and its highest token under the same name in tokens.
type store struct {
	contents, tokens, staging string
	// mu makes one step of checking a token and acting on it.
	mu sync.Mutex
}

func openStore(dir string) (*store, error) {
	s := &store{contents: filepath.Join(dir, "contents"), tokens: filepath.Join(dir, "tokens"), staging: filepath.Join(dir, ".uploads")}
	return s, errors.Join(os.RemoveAll(s.staging),
		os.MkdirAll(s.contents, 0o700), os.MkdirAll(s.tokens, 0o700), os.MkdirAll(s.staging, 0o700),
		syncDir(dir), syncDir(filepath.Join(dir, "..")))
}

// write checks the token once all of body is here, since a client can be paused in mid-upload too.
func (s *store) write(name string, token uint64, body io.Reader) error {
	return s.stage(body, func(staged string) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if err := s.fence(name, token); err != nil {
			return err
		}
		return install(staged, s.contents, name)
	})
}

// open checks the token unless it is zero.
func (s *store) open(name string, token uint64) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if token != 0 {
		if err := s.fence(name, token); err != nil {
			return nil, err
		}
	}
	return os.Open(filepath.Join(s.contents, name))
}

// fence refuses a token below the file's highest. A higher one is on disk before its holder is
// served, so that no crash lets an earlier holder back in.
func (s *store) fence(name string, token uint64) error {
	var highest uint64
	text, err := os.ReadFile(filepath.Join(s.tokens, name))
	if err == nil {
		highest, err = strconv.ParseUint(string(text), 10, 64)
	}
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("reading the token of %q: %w", name, err)
	case token < highest:
		return errStale
	case token == highest:
		return syncDir(s.tokens) // The sync may have failed when it was stored.
	}
	return s.stage(strings.NewReader(strconv.FormatUint(token, 10)), func(staged string) error {
		return install(staged, s.tokens, name)
	})
}

// stage calls use with the path of a synced copy of r, and deletes that unless use has moved it.
func (s *store) stage(r io.Reader, use func(path string) error) error {
	f, err := os.CreateTemp(s.staging, "")
	if err != nil {
		return err
	}
	_, err = io.Copy(f, r)
	err = errors.Join(err, f.Sync(), f.Close())
	if err == nil {
		err = use(f.Name())
	}
	if err != nil {
		_ = os.Remove(f.Name()) // Failing that, the next start does.
	}
	return err
}

func install(staged, dir, name string) error {
	if err := os.Rename(staged, filepath.Join(dir, name)); err != nil {
		return err
	}
	return syncDir(dir)
}

func syncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
