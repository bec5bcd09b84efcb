package proctest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
)

// A Program is the import path of a main package of this module.
type Program string

const (
	// Bankd is the bank example, as a user builds it.
	Bankd Program = "github.com/shardd/shardd/examples/bank/bankd"
	// Faultd is Bankd that also obeys Node.Cut and Node.Delay, and whose balancer is in a hurry.
	Faultd Program = "github.com/shardd/shardd/internal/testkit/proctest/faultd"
	// Shardctl is the operator's command line.
	Shardctl Program = "github.com/shardd/shardd/cmd/shardctl"
)

// Build compiles the program into dir and returns its path. It has the race detector if this program
// does. The working directory must be inside the module.
func (p Program) Build(ctx context.Context, dir string) (string, error) {
	binary, err := p.build(ctx, ".", dir)
	if err != nil {
		return "", err
	}
	return binary, p.readSources(ctx)
}

// build compiles the program from the copy of the module that holds the directory source.
func (p Program) build(ctx context.Context, source, dir string, flags ...string) (string, error) {
	binary := filepath.Join(dir, path.Base(string(p)))
	// Without debug information it links in half the time, and stack traces are the same.
	args := append([]string{"build", "-C", source, "-buildvcs=false", "-ldflags=-w", "-o", binary}, flags...)
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	_, err := output(ctx, "go", append(args, string(p))...)
	return binary, err
}

// readSources lists the program's directories. `go test` reuses a result until something that the
// test itself opened has changed, and would otherwise miss a change to the program.
func (p Program) readSources(ctx context.Context) error {
	dirs, err := output(ctx, "go", "list", "-buildvcs=false", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", string(p))
	if err != nil {
		return err
	}
	for dir := range strings.Lines(dirs) {
		if _, err := os.ReadDir(strings.TrimSuffix(dir, "\n")); err != nil {
			return err
		}
	}
	return nil
}

// output runs a tool, and returns what it printed.
func output(ctx context.Context, tool string, args ...string) (string, error) {
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, tool, args...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s", tool, strings.Join(args, " "), err, &complaints)
	}
	return string(out), nil
}
