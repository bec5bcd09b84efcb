package proctest

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// childAttributes gives a node a process group of its own, which keeps a terminal's Ctrl-C from it.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// peakMemory does not use the child's rusage, whose peak starts from that of the parent.
func peakMemory(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	if _, err := fmt.Sscan(rest, &kibibytes); err != nil {
		return 0, fmt.Errorf("process %d reports no peak memory: %w", pid, err)
	}
	return kibibytes << 10, nil
}
