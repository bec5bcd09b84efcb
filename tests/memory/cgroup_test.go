//go:build memory

package memory

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// capNodes makes a cgroup for each node, with that hard limit and no swap, until the test ends. It returns the line of
// shell by which a node enters its own.
func capNodes(t *testing.T, limit int64) (prelude string) {
	parent, limits := cgroupParent(t, strconv.FormatInt(limit, 10))
	prefix := filepath.Join(parent, fmt.Sprintf("shardd-memory-%d-", os.Getpid()))
	for i := range nodes {
		dir := fmt.Sprintf("%sn%d", prefix, i+1)
		if err := os.Mkdir(dir, 0o755); err != nil {
			t.Fatalf("cannot make a cgroup, which takes root on Linux: %v", err)
		}
		t.Cleanup(func() {
			if err := os.Remove(dir); err != nil {
				t.Error(err)
			}
		})
		for _, l := range limits {
			file := filepath.Join(dir, l.file)
			if _, err := os.Stat(file); l.ofSwap && errors.Is(err, os.ErrNotExist) && !hasSwap() {
				continue
			}
			if err := os.WriteFile(file, []byte(l.value), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
	return fmt.Sprintf(`echo $$ > '%s'"$3"/cgroup.procs`, prefix)
}

type cgroupLimit struct {
	file, value string
	ofSwap      bool
}

// cgroupParent returns where to make cgroups, and what to write in them. The second version of cgroups allows none
// with a limit beneath one that has processes, so there they go beside this process's own.
func cgroupParent(t *testing.T, limit string) (string, []cgroupLimit) {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		t.Fatal(err)
	}
	if _, rest, found := strings.Cut(string(own), ":memory:"); found {
		path, _, _ := strings.Cut(rest, "\n")
		return "/sys/fs/cgroup/memory" + path, []cgroupLimit{{"memory.limit_in_bytes", limit, false}, {"memory.memsw.limit_in_bytes", limit, true}}
	}
	path := strings.TrimSpace(strings.TrimPrefix(string(own), "0::"))
	return "/sys/fs/cgroup" + filepath.Dir(path), []cgroupLimit{{"memory.max", limit, false}, {"memory.swap.max", "0", true}}
}

// hasSwap looks for a line beneath the heading of the kernel's list.
func hasSwap() bool {
	swaps, _ := os.ReadFile("/proc/swaps")
	return strings.Count(string(swaps), "\n") > 1
}
