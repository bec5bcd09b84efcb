package proctest

import (
	"fmt"
	"os"
	"strings"
	"syscall"
)

// childAttributes has the kernel kill a node when the thread that started it ends. A process group
// of its own keeps a terminal's Ctrl-C from it.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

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
