package keeper

import (
	"io"
	"os"
	"syscall"
	"time"
)

// Command is what to run.
type Command struct {
	Args, Env      []string
	Stdin          io.Reader
	Stdout, Stderr io.Writer
	// Grace is the most time that passes between SIGTERM and SIGKILL.
	Grace time.Duration
}

// Lease says when the processes are sent SIGTERM, and by when SIGKILL. Once they have been told to
// stop, a later Term does not take that back.
type Lease struct{ Term, Kill time.Time }

// Exit is how a command ended.
type Exit struct {
	// Code is as a shell has it: 128 and the number of the signal, if one ended the command.
	Code int
	// Text is such as "exit status 3" or "signal: killed".
	Text string
}

// signalBase is what a shell adds to a signal's number.
const signalBase = 128

func exitOfProcess(state *os.ProcessState) Exit {
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		return Exit{signalBase + int(status.Signal()), state.String()}
	}
	return Exit{state.ExitCode(), state.String()}
}
