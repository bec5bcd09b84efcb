package keeper

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// macOS hands orphans to launchd, so the keeper must have seen a process before its parent ends.
const trackInterval = 100 * time.Millisecond

func (t *tree) track() { t.members() }

func inheritOrphans() error                   { return nil }
func commandAttributes() *syscall.SysProcAttr { return nil }
func executable() (string, error)             { return os.Executable() }

// zombieState is SZOMB in sys/proc.h.
const zombieState = 5

func listProcesses() (all []process, err error) {
	table, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	for _, p := range table {
		id := identity{int(p.Proc.P_pid), p.Proc.P_starttime.Nano()}
		all = append(all, process{id, int(p.Eproc.Ppid), p.Proc.P_stat == zombieState})
	}
	return all, err
}
