package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	// checkTimeout ends a check that hangs. That is no catch, since a busy machine can cause it.
	checkTimeout = "5m"
	// maxReason bounds how much of a failure's message is shown.
	maxReason = 150
)

// runner builds and runs tests of the module in root, and keeps what it makes in a scratch directory.
type runner struct{ root, scratch string }

func newRunner(root string) (runner, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return runner{}, err
	}
	scratch, err := os.MkdirTemp("", "mutants")
	return runner{root, scratch}, err
}

func (r runner) close() { _ = os.RemoveAll(r.scratch) }

// passUnchanged runs all the mutants' checks on the code as it is.
func (r runner) passUnchanged(mutants []mutant) error {
	var checks []check
	for _, m := range mutants {
		for _, c := range m.checks {
			if !slices.Contains(checks, c) {
				checks = append(checks, c)
			}
		}
	}
	failure, err := r.firstFailure(r.scratch, "", checks)
	if failure != "" {
		return fmt.Errorf("a check fails with no mutant: %s", failure)
	}
	return err
}

// try returns the test that fails with the mutant in place, and why, or "" if none does.
func (r runner) try(m mutant) (string, error) {
	source, err := m.source(r.root)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(r.scratch, m.name)
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	mutated, overlay := filepath.Join(dir, filepath.Base(m.file)), filepath.Join(dir, "overlay.json")
	mapping, err := json.Marshal(map[string]map[string]string{"Replace": {filepath.Join(r.root, m.file): mutated}})
	if err := errors.Join(err, os.WriteFile(mutated, source, 0o600), os.WriteFile(overlay, mapping, 0o600)); err != nil {
		return "", err
	}
	return r.firstFailure(dir, overlay, m.checks)
}

// firstFailure builds apart from running, so that code that does not compile is never a failed test.
func (r runner) firstFailure(dir, overlay string, checks []check) (string, error) {
	binaries := map[string]string{}
	for _, c := range checks {
		if binaries[c.pkg] == "" {
			binaries[c.pkg] = filepath.Join(dir, fmt.Sprintf("%d.test", len(binaries)))
			build := exec.Command("go", "test", "-c", "-vet=off", "-ldflags=-s", "-overlay="+overlay, "-o", binaries[c.pkg], "./"+c.pkg)
			build.Dir = r.root
			if output, err := build.CombinedOutput(); err != nil {
				return "", fmt.Errorf("the tests of %s do not compile: %w\n%s", c.pkg, err, output)
			}
		}
		test := exec.Command(binaries[c.pkg], "-test.run", c.pattern, "-test.failfast", "-test.timeout", checkTimeout)
		test.Dir = filepath.Join(r.root, c.pkg)
		output, err := test.CombinedOutput()
		if failure, err := verdict(c, string(output), err); failure != "" || err != nil {
			return failure, err
		}
	}
	return "", nil
}

// verdict reads what a test binary printed, and how it exited.
func verdict(c check, output string, exit error) (failure string, err error) {
	// The innermost test that failed, and the first line that it printed.
	failed := regexp.MustCompile(`(?:\s*--- FAIL: (\S+) .*\n)+\s*(?:\S+\.go:\d+: ?)?\s*(.*)`).FindStringSubmatch(output)
	switch {
	case strings.Contains(output, "no tests to run"):
		return "", fmt.Errorf("no test of %s matches %q", c.pkg, c.pattern)
	case exit == nil:
		return "", nil
	case failed == nil:
		return "", fmt.Errorf("the tests of %s ended with no verdict: %w\n%.1000s", c.pkg, exit, output)
	}
	return fmt.Sprintf("%s %s: %.*s", c.pkg, failed[1], maxReason, failed[2]), nil
}
