package keeper

import (
	"bytes"
	"math"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// Linux hands every orphan to the keeper, so there is nothing to track.
const trackInterval = math.MaxInt64

func (*tree) track() {}

func inheritOrphans() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// commandAttributes ends at least the command itself if the program and the keeper are killed together.
func commandAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}

// executable stays this build, even if an upgrade has replaced its file.
func executable() (string, error) { return "/proc/self/exe", nil }

// The fields of /proc/PID/stat, counted from the first after the process's name.
const (
	stateField   = 0
	parentField  = 1
	startedField = 19
)

func listProcesses() (all []process, err error) {
	entries, err := os.ReadDir("/proc")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // The process may have ended.
		// The name is in parentheses, and may hold any character.
		fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
		if len(fields) <= startedField {
			continue
		}
		parent, _ := strconv.Atoi(fields[parentField])
		started, _ := strconv.ParseInt(fields[startedField], 10, 64)
		all = append(all, process{identity{pid, started}, parent, fields[stateField] == "Z"})
	}
	if len(all) == 0 {
		return nil, &os.PathError{Op: "read", Path: "/proc", Err: os.ErrNotExist}
	}
	return all, nil
}
