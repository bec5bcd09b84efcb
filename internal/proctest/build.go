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

// A Daemon is the import path of a program with shardd's command line.
type Daemon string

const (
	// Bankd is the bank example, as a user builds it.
	Bankd Daemon = "github.com/shardd/shardd/examples/bank/bankd"
	// Faultd is Bankd that also obeys Node.Cut and Node.Delay, and whose balancer is in a hurry.
	Faultd Daemon = "github.com/shardd/shardd/internal/proctest/faultd"
)

// Build compiles the daemon into dir and returns its path. It has the race detector if this program
// does. The working directory must be inside the module.
func (d Daemon) Build(ctx context.Context, dir string) (string, error) {
	binary := filepath.Join(dir, path.Base(string(d)))
	// Without debug information it links in half the time, and stack traces are the same.
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", binary}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if _, err := goTool(ctx, append(args, string(d))...); err != nil {
		return "", err
	}
	return binary, d.readSources(ctx)
}

// readSources lists the daemon's directories. `go test` reuses a result until something that the
// test itself opened has changed, and would otherwise miss a change to the daemon.
func (d Daemon) readSources(ctx context.Context) error {
	dirs, err := goTool(ctx, "list", "-buildvcs=false", "-deps", "-f", "{{if and .Module .Module.Main}}{{.Dir}}{{end}}", string(d))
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

func goTool(ctx context.Context, args ...string) (string, error) {
	var complaints strings.Builder
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &complaints)
	}
	return string(out), nil
}
