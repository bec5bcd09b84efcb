//go:build unix

package daemon

import (
	"os"
	"os/signal"
	"syscall"
)

// prepareTerminal lets dev run as a shell's background job, which reading the terminal would
// otherwise suspend. It returns the signals that mean that the terminal has gone: none under nohup.
func prepareTerminal() []os.Signal {
	signal.Ignore(syscall.SIGTTIN)
	if signal.Ignored(syscall.SIGHUP) {
		return nil
	}
	return []os.Signal{syscall.SIGHUP}
}
