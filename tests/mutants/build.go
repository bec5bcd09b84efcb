package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
)

// build is the module with an overlay. It compiles each package's tests when they are first wanted.
type build struct {
	root, dir string

	mu       sync.Mutex
	compiled map[string]error
}

// newBuild keeps what it makes in a scratch directory, until it is closed.
func newBuild(root string, files overlay) (*build, error) {
	dir, err := os.MkdirTemp("", "mutants")
	if err != nil {
		return nil, err
	}
	b := &build{root: root, dir: dir, compiled: map[string]error{}}
	if err := b.write(files); err != nil {
		b.close()
		return nil, err
	}
	return b, nil
}

func (b *build) write(files overlay) error {
	replaced := map[string]string{}
	for name, text := range files {
		replaced[filepath.Join(b.root, name)] = b.scratch(name)
		if err := os.WriteFile(b.scratch(name), text, 0o600); err != nil {
			return err
		}
	}
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": replaced})
	if err != nil {
		return err
	}
	return os.WriteFile(b.scratch("overlay.json"), mapping, 0o600)
}

func (b *build) scratch(name string) string {
	return filepath.Join(b.dir, strings.ReplaceAll(filepath.ToSlash(name), "/", "-"))
}

func (b *build) close() { _ = os.RemoveAll(b.dir) }

// tests returns the path of a package's test binary.
func (b *build) tests(pkg string) (string, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	binary := b.scratch(pkg + ".test")
	if _, tried := b.compiled[pkg]; !tried {
		b.compiled[pkg] = nil
		compile := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-s", "-overlay="+b.scratch("overlay.json"), "-o", binary, "./"+pkg)
		compile.Dir = b.root
		if output, err := compile.CombinedOutput(); err != nil {
			b.compiled[pkg] = fmt.Errorf("the tests of %s do not compile: %w\n%s", pkg, err, output)
		}
	}
	return binary, b.compiled[pkg]
}
