//go:build upgrade

package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/testkit/proctest"
)

const (
	// patience bounds the test once its programs are built. It is far more than a busy machine needs.
	patience = 8 * time.Minute

	meterDir                  = "tests/upgrade/meter"
	meterd   proctest.Program = "github.com/shardd/shardd/" + meterDir + "/meterd"
)

// build is the programs of one commit.
type build struct{ name, meterd, shardctl string }

// rig is a cluster that starts on the old build. Its helpers fail the test.
type rig struct {
	*proctest.Cluster
	t   *testing.T
	ctx context.Context
	// abort ends ctx, and with it every wait of the test.
	abort    context.CancelCauseFunc
	old, new build
	began    time.Time
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, old: build{name: "old"}, new: build{name: "new"}}
	r.compile()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	ctx, r.abort = context.WithCancelCause(ctx)

	var err error
	r.began = time.Now()
	r.Cluster, err = proctest.Start(ctx, proctest.Options{Binary: r.old.meterd, Dir: t.TempDir(), Nodes: 3})
	r.must(err)
	r.ctx, cancel = r.Watch(ctx)
	t.Cleanup(func() {
		cancel()
		if err := r.Close(); err != nil {
			t.Error(err)
		} else if t.Failed() {
			for _, n := range r.Nodes {
				t.Logf("the log of %s ends:\n%s", n.Name, n.LogTail())
			}
		}
	})
	return r
}

func (r *rig) compile() {
	ctx, dir := r.t.Context(), r.t.TempDir()
	built := func(path string, err error) string {
		r.must(err)
		return path
	}
	release, err := proctest.ExtractLastRelease(ctx, filepath.Join(dir, "old"))
	r.must(err)
	r.must(release.Graft(meterDir))
	r.old.meterd, r.old.shardctl = built(release.Build(ctx, meterd)), built(release.Build(ctx, proctest.Shardctl))
	r.new.meterd, r.new.shardctl = built(meterd.Build(ctx, dir)), built(proctest.Shardctl.Build(ctx, dir))
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) step(format string, args ...any) {
	r.t.Helper()
	r.t.Logf("%5.1fs  %s", time.Since(r.began).Seconds(), fmt.Sprintf(format, args...))
}

func (r *rig) await(what string, check func() error) {
	r.t.Helper()
	r.must(proctest.Await(r.ctx, what, check))
}

// failure is a run of shardctl that did not exit 0.
type failure struct {
	command string
	code    int
	stderr  string
}

func (f *failure) Error() string { return fmt.Sprintf("%s exited %d: %s", f.command, f.code, f.stderr) }

// try runs a build's shardctl, and returns its standard output.
func (r *rig) try(b build, args ...string) (string, error) {
	var stderr strings.Builder
	cmd := exec.CommandContext(r.ctx, b.shardctl, args...)
	// A developer's own settings must not point it at their cluster.
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SHARDCTL_") })
	cmd.Env = append(cmd.Env, "SHARDCTL_ENDPOINTS="+r.Endpoints(), "SHARDCTL_TIMEOUT=1m")
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		command := fmt.Sprintf("the %s `shardctl %s`", b.name, strings.Join(args, " "))
		err = &failure{command, exit.ExitCode(), stderr.String()}
	}
	return strings.TrimSuffix(string(out), "\n"), errors.Join(err, context.Cause(r.ctx))
}

// run is try for a command that must succeed.
func (r *rig) run(b build, args ...string) string {
	r.t.Helper()
	out, err := r.try(b, args...)
	r.must(err)
	return out
}

// insist repeats a command until it succeeds. A stall makes a node pass for dead, and the controller
// then refuses or gives up operations.
func (r *rig) insist(b build, args ...string) {
	r.t.Helper()
	r.await(strings.Join(args, " "), func() error {
		_, err := r.try(b, args...)
		return err
	})
}

// expect runs a command, and compares what it prints.
func (r *rig) expect(want string, b build, args ...string) {
	r.t.Helper()
	if got := r.run(b, args...); got != want {
		r.t.Fatalf("the %s `shardctl %s` printed %q, want %q", b.name, strings.Join(args, " "), got, want)
	}
}

// refused runs a command that must exit 1, and returns the reason that it gave.
func (r *rig) refused(b build, args ...string) string {
	r.t.Helper()
	_, err := r.try(b, args...)
	f, failed := errors.AsType[*failure](err)
	if !failed || f.code != 1 {
		r.t.Fatalf("the %s `shardctl %s` should be refused, and its error is: %v", b.name, strings.Join(args, " "), err)
	}
	return f.stderr
}

// ask runs a command until it succeeds, and decodes its JSON.
func ask[T any](r *rig, b build, args ...string) (answer T) {
	r.t.Helper()
	r.await(strings.Join(args, " "), func() error {
		out, err := r.try(b, append(args, "-o", "json")...)
		if err == nil {
			r.must(json.Unmarshal([]byte(out), &answer))
		}
		return err
	})
	return answer
}
