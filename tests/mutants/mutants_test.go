package main

import (
	"errors"
	"go/format"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

func TestEveryMutantStillFitsItsFile(t *testing.T) {
	seen := map[string]bool{}
	for _, m := range mutants() {
		if seen[m.name] || m.old == m.new || len(m.checks) == 0 {
			t.Errorf("%s is listed twice, changes nothing or has no check", m.name)
		}
		seen[m.name] = true
		source, err := m.source(root)
		if err == nil {
			_, err = format.Source(source)
		}
		if err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
}

func TestEveryCheckNamesATest(t *testing.T) {
	tests := map[string][]string{}
	for _, m := range mutants() {
		for _, c := range m.checks {
			if tests[c.pkg] == nil {
				tests[c.pkg] = testsOf(t, c.pkg)
			}
			top, _, _ := strings.Cut(c.pattern, "/")
			if !slices.ContainsFunc(tests[c.pkg], regexp.MustCompile(top).MatchString) {
				t.Errorf("%s: no test of %s matches %q", m.name, c.pkg, c.pattern)
			}
		}
	}
}

func testsOf(t *testing.T, pkg string) (names []string) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(root, pkg, "*_test.go")) // the pattern is well formed
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`(?m)^func (Test\w+)`).FindAllSubmatch(text, -1) {
			names = append(names, string(match[1]))
		}
	}
	return names
}

func TestOnlyAFailedTestIsACatch(t *testing.T) {
	failed := errors.New("exit status 1")
	for _, c := range []struct {
		output  string
		exit    error
		failure string
		isError bool
	}{
		{output: "PASS\n"},
		{output: "--- FAIL: TestA (0.1s)\n    --- FAIL: TestA/b (0.1s)\n        a_test.go:7: two leaders\nFAIL\n", exit: failed, failure: "p TestA/b: two leaders"},
		{output: "testing: warning: no tests to run\nPASS\n", isError: true},
		{output: "panic: test timed out after 5m0s\n", exit: failed, isError: true},
	} {
		if failure, err := verdict(check{"p", "A"}, c.output, c.exit); failure != c.failure || (err != nil) != c.isError {
			t.Errorf("%q gave %q, %v", c.output, failure, err)
		}
	}
}

// samplePackage has one function of each shape that a twin must be called in, and a test of each.
const samplePackage = "testdata/sample"

func TestOnlyTheMutantThatIsTriedIsOn(t *testing.T) {
	var all []mutant
	for name, change := range map[string][2]string{
		"Method": {"c.n += by", "c.n -= by"}, "Generic": {"len(values)", "-len(values)"},
		"Constant": {"limit = 3", "limit = 4"}, "Blank": {`"blank"`, `""`},
	} {
		for _, test := range []string{"Method", "Generic", "Constant", "Blank"} {
			if test == name || test == "Method" {
				all = append(all, mutant{name + "-" + test, "sample.go", change[0], change[1], []check{{".", test}}})
			}
		}
	}
	r := sampleRunner(t, all...)
	if err := r.passUnchanged(); err != nil || len(r.apart) != 4 {
		t.Fatalf("%d mutants need their own builds, and with none on: %v", len(r.apart), err)
	}
	for _, m := range all {
		changed, tested, _ := strings.Cut(m.name, "-")
		if failure, err := r.try(m); err != nil || (failure != "") != (changed == tested) {
			t.Errorf("%s gave %q, %v", m.name, failure, err)
		}
	}
}

func TestMutantThatDoesNotFitOrCompileIsAnError(t *testing.T) {
	for old, want := range map[string]string{"no such text": "0 times", "func": "not once", "len(values)": "do not compile"} {
		m := mutant{name: "broken", file: "sample.go", old: old, new: "undeclared", checks: []check{{".", "Generic"}}}
		if failure, err := sampleRunner(t, m).try(m); failure != "" || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("replacing %q gave %q, %v", old, failure, err)
		}
	}
}

func sampleRunner(t *testing.T, all ...mutant) *runner {
	t.Helper()
	r, err := newRunner(samplePackage, all)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.close)
	return r
}
