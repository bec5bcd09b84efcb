package proctest

import (
	"io"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
)

// process is one run of a node.
type process struct {
	cmd   *exec.Cmd
	stdin io.Writer
	// ending is the signal that was sent to end it, or zero.
	ending atomic.Int32
	exited chan struct{}
}

// spawn starts a program with more variables, and its output appended to a file. It calls failed if the
// program ends other than as it was told to: by SIGKILL, or with status 0 after SIGTERM.
func spawn(binary string, args, env []string, logPath string, failed func(*os.ProcessState)) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: exec.Command(binary, args...), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr, p.cmd.SysProcAttr = log, log, childAttributes()
	// A developer's own settings must not point a node at their directories or their cluster.
	p.cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SHARDD_") })
	// A race would otherwise show only in the exit status, which a killed node never has.
	p.cmd.Env = append(p.cmd.Env, "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	p.cmd.Env = append(p.cmd.Env, env...)
	p.stdin, err = p.cmd.StdinPipe()
	if err != nil {
		return nil, err
	}

	started := make(chan error)
	go func() {
		defer close(p.exited)
		// The child dies with the thread that started it, so that thread is kept until then.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := p.cmd.Start()
		started <- err
		if err != nil {
			return
		}
		_ = p.cmd.Wait() // The state says it all.
		if !p.endedAsTold() {
			failed(p.cmd.ProcessState)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

func (p *process) endedAsTold() bool {
	state := p.cmd.ProcessState
	switch syscall.Signal(p.ending.Load()) {
	case syscall.SIGKILL:
		return state.Sys().(syscall.WaitStatus).Signal() == syscall.SIGKILL
	case syscall.SIGTERM:
		return state.Success()
	default:
		return false
	}
}

// signal can fail only if the process has exited, which spawn reports.
func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

// end sends SIGKILL or SIGTERM.
func (p *process) end(s syscall.Signal) {
	p.ending.Store(int32(s))
	p.signal(s)
}
