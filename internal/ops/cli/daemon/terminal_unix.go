//go:build unix

package daemon

import (
	"os/signal"
	"syscall"
)

// ignoreConsoleSignals keeps the process running when it writes to a pipe that has no reader, or
// uses its terminal as a shell's background job.
func ignoreConsoleSignals() { signal.Ignore(syscall.SIGPIPE, syscall.SIGTTIN, syscall.SIGTTOU) }

// ignoreHangup lets the process outlive its terminal.
func ignoreHangup() { signal.Ignore(syscall.SIGHUP) }
