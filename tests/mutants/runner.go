package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/internal/testkit/long"
)

const (
	// checkTimeout ends a check that hangs. That is no catch, since a busy machine can cause it.
	checkTimeout = "5m"
	// maxReason bounds how much of a failure's message is shown.
	maxReason = 150
)

// runner runs the checks of some mutants.
type runner struct {
	mutants []mutant
	// shared has all of the mutants behind switches, except those in apart.
	shared *build
	apart  []mutant
}

func newRunner(root string, mutants []mutant) (*runner, error) {
	root, err := filepath.Abs(root)
	if err != nil {
		return nil, err
	}
	planted, apart, err := switchable(root, mutants)
	if err != nil {
		return nil, err
	}
	shared, err := newBuild(root, planted)
	return &runner{mutants, shared, apart}, err
}

func (r *runner) close() { r.shared.close() }

// passUnchanged runs all the mutants' checks with every switch off.
func (r *runner) passUnchanged() error {
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	started := map[check]bool{}
	for _, m := range r.mutants {
		for _, c := range m.checks {
			if started[c] {
				continue
			}
			started[c] = true
			workers.Go(func() error {
				failure, err := firstFailure(r.shared, mutant{checks: []check{c}})
				if failure != "" {
					return fmt.Errorf("a check fails with no mutant: %s", failure)
				}
				return err
			})
		}
	}
	return workers.Wait()
}

// try returns the test that fails with the mutant in place, and why, or "" if none does.
func (r *runner) try(m mutant) (string, error) {
	if !slices.ContainsFunc(r.apart, func(other mutant) bool { return other.name == m.name }) {
		return firstFailure(r.shared, m)
	}
	source, err := m.source(r.shared.root)
	if err != nil {
		return "", err
	}
	own, err := newBuild(r.shared.root, overlay{m.file: source})
	if err != nil {
		return "", err
	}
	defer own.close()
	return firstFailure(own, m)
}

// firstFailure builds apart from running, so that code that does not compile is never a failed test.
func firstFailure(b *build, m mutant) (string, error) {
	for _, c := range m.checks {
		binary, err := b.tests(c.pkg)
		if err != nil {
			return "", err
		}
		test := exec.Command(binary, "-test.run", c.pattern, "-test.failfast", "-test.timeout", checkTimeout)
		test.Dir, test.Env = filepath.Join(b.root, c.pkg), append(os.Environ(), switchVariable+"="+m.name, long.Variable+"=1")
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
