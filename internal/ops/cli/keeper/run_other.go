//go:build !linux && !darwin

package keeper

import (
	"os/exec"
	"syscall"
	"time"
)

// Run runs a command under a lease, which each value from renewals replaces. On this system it has
// no keeper, and ends only the command itself. An error means that the command did not run.
func Run(command Command, lease Lease, renewals <-chan Lease) (Exit, error) {
	child := exec.Command(command.Args[0], command.Args[1:]...)
	child.Env, child.Stdin, child.Stdout, child.Stderr = command.Env, command.Stdin, command.Stdout, command.Stderr
	if err := child.Start(); err != nil {
		return Exit{}, err
	}
	exited := make(chan error)
	go func() { exited <- child.Wait() }()
	var graceOver <-chan time.Time
	for {
		var term <-chan time.Time
		if graceOver == nil {
			term = time.After(time.Until(lease.Term))
		}
		select {
		case <-exited:
			return exitOfProcess(child.ProcessState), nil
		case lease = <-renewals:
			continue
		case <-term:
			_ = child.Process.Signal(syscall.SIGTERM)
			graceOver = time.After(command.Grace)
			continue
		case <-graceOver:
		case <-time.After(time.Until(lease.Kill)):
		}
		_ = child.Process.Kill()
		<-exited
		return exitOfProcess(child.ProcessState), nil
	}
}
