package proctest

import (
	"io"
	"os"
	"os/exec"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/shardd/shardd/internal/testkit/child"
)

// process is one run of a node.
type process struct {
	*child.Process
	stdin io.Writer
	// ending is the signal that was sent to end it, or zero.
	ending atomic.Int32
	// exited is closed once the process is gone, and a failure has been reported.
	exited chan struct{}
}

// spawn starts a program with more variables, and its output appended to a file. It calls failed if the
// program ends other than as it was told to: by SIGKILL, or with status 0 after SIGTERM.
func spawn(binary string, args, env []string, logPath string, failed func(*os.ProcessState)) (*process, error) {
	cmd := exec.Command(binary, args...)
	cmd.SysProcAttr = childAttributes()
	// A race would otherwise show only in the exit status, which a killed node never has.
	cmd.Env = slices.Concat(child.EnvironWithout("SHARDD_"), []string{"GORACE=halt_on_error=1 atexit_sleep_ms=0"}, env)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	started, err := child.StartLogged(cmd, logPath)
	if err != nil {
		return nil, err
	}
	p := &process{Process: started, stdin: stdin, exited: make(chan struct{})}
	go func() {
		defer close(p.exited)
		if !p.endedAsTold() {
			failed(p.State())
		}
	}()
	return p, nil
}

// endedAsTold waits for the process to end.
func (p *process) endedAsTold() bool {
	state := p.State()
	switch syscall.Signal(p.ending.Load()) {
	case syscall.SIGKILL:
		return state.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	case syscall.SIGTERM:
		return state.Success()
	default:
		return false
	}
}

// signal cannot fail, since the process is this program's own.
func (p *process) signal(s syscall.Signal) { _ = p.Signal(s) }

// end sends SIGKILL or SIGTERM.
func (p *process) end(s syscall.Signal) {
	p.ending.Store(int32(s))
	p.signal(s)
}
