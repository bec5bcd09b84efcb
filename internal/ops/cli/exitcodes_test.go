//go:build unix

package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestExitCodeDoesNotDenyAChangeWhoseResultCannotBePrinted(t *testing.T) {
	for name, output := range map[string]func(*testing.T) *os.File{"full disk": fullDisk, "closed pipe": closedPipe} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, dir := planNode(t, "shardd").found(t, "kv", "lock"), t.TempDir()
			exits := func(want int, args ...string) {
				t.Helper()
				var stderr strings.Builder
				cmd := n.shardctl(t, args...)
				cmd.Stdout, cmd.Stderr = output(t), &stderr
				if err := cmd.Run(); cmd.ProcessState.ExitCode() != want {
					t.Errorf("%q ended with %v, want code %d: %s", args, err, want, &stderr)
				}
			}
			for _, change := range []string{
				"incr kv count", "incr kv count -o json", "put kv key value", "del kv key", "lock acquire lock name",
				"space create more", "split 2 --at m --no-wait", "balancer off",
			} {
				exits(3, strings.Fields(change)...)
			}
			exits(3, "backup", filepath.Join(dir, "backup"))
			if name == "full disk" {
				for _, look := range []string{"get kv count", "status", "balancer", "move 2 --replicas n1 --dry-run"} {
					exits(1, strings.Fields(look)...)
				}
			}
		})
	}
}
