package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// mutant is one planted bug: in file, the text old becomes new.
type mutant struct {
	name, file string
	old, new   string
	// checks are tried in order, until one fails.
	checks []check
}

// check is the tests of a package that match a pattern.
type check struct{ pkg, pattern string }

// source returns the mutant's file with the bug in it.
func (m mutant) source(root string) ([]byte, error) {
	text, err := os.ReadFile(filepath.Join(root, m.file))
	if err != nil {
		return nil, err
	}
	if n := strings.Count(string(text), m.old); n != 1 {
		return nil, fmt.Errorf("%s has %q %d times, not once: bring the mutant up to date", m.file, m.old, n)
	}
	return []byte(strings.Replace(string(text), m.old, m.new, 1)), nil
}
