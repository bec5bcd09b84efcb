// Package child is how tests, the lab and the benchmarks start a process that runs beside them.
//
// Every process is waited for, and only one that was started here is signalled. On Linux none outlives the
// program that started it, however that ends.
package child

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
)

// A Process is a command that has been started. Any goroutine may call its methods.
type Process struct {
	cmd    *exec.Cmd
	exited chan struct{}
	// err is set before exited is closed.
	err error
}

// Start starts cmd, and waits for it in the background. That wait closes the pipes that cmd made, so output
// that must be read to its end needs a file or an os.Pipe.
func Start(cmd *exec.Cmd) (*Process, error) {
	dieWithParent(cmd)
	p := &Process{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		defer close(p.exited)
		// The child dies with the thread that started it, so that thread is kept until then.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// StartLogged is Start with all of the command's output appended to a file.
func StartLogged(cmd *exec.Cmd, logPath string) (*Process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return Start(cmd)
}

// EnvironWithout returns this program's variables, less those whose names have the prefix. A developer's own
// settings must not point a server at their directories or their cluster.
func EnvironWithout(prefix string) []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, prefix) })
}

// PID returns the process's ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends a signal. It is no error if the process has exited, since Wait tells how.
func (p *Process) Signal(signal os.Signal) error {
	if err := p.cmd.Process.Signal(signal); !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	return nil
}

// Exited is closed once the process is gone.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Wait returns what exec.Cmd.Wait did, any number of times.
func (p *Process) Wait() error {
	<-p.exited
	return p.err
}

// State waits for the process, and returns how it ended.
func (p *Process) State() *os.ProcessState {
	<-p.exited
	return p.cmd.ProcessState
}

// Kill ends the process if it still runs, and returns once it is gone. It uses the command's Cancel if there
// is one, which may kill a whole process group.
func (p *Process) Kill() {
	select {
	case <-p.exited:
		return
	default:
	}
	kill := p.cmd.Cancel
	if kill == nil {
		kill = p.cmd.Process.Kill
	}
	_ = kill() // It fails only if the process has just exited.
	<-p.exited
}
