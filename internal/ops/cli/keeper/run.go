//go:build linux || darwin

package keeper

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Run runs a command under a lease, which each value from renewals replaces. It returns once the
// command and all that it started have ended. An error means that the command did not run.
func Run(command Command, lease Lease, renewals <-chan Lease) (Exit, error) {
	// If the keeper itself is killed, what it leaves behind falls to this process.
	orphans, err := adopt()
	if err != nil {
		return Exit{}, err
	}
	keeper, line, err := startKeeper(command)
	if err != nil {
		return Exit{}, err
	}
	defer line.Close()
	reported := make(chan *report)
	go func() {
		var last *report
		_ = json.NewDecoder(line).Decode(&last) // A keeper that was killed says nothing.
		reported <- last
	}()
	for orders := json.NewEncoder(line); ; {
		_ = orders.Encode(orderOf(lease, command.Grace)) // It fails only if the keeper has ended.
		select {
		case lease = <-renewals:
		case last := <-reported:
			if last == nil {
				orphans.kill()
			}
			_ = keeper.Wait()
			return conclude(last, keeper.ProcessState)
		}
	}
}

func conclude(last *report, keeper *os.ProcessState) (Exit, error) {
	switch {
	case last == nil:
		return Exit{signalBase + int(syscall.SIGKILL), "signal: killed, because its keeper ended with " + exitOfProcess(keeper).Text}, nil
	case last.NotStarted != "":
		return Exit{}, errors.New(last.NotStarted)
	default:
		return last.Exit, nil
	}
}

// startKeeper returns the keeper, and this process's end of the line to it.
func startKeeper(command Command) (*exec.Cmd, *os.File, error) {
	program, err := executable()
	if err != nil {
		return nil, nil, err
	}
	// The keeper inherits its end under the number that it has here. ExtraFiles would put it in place
	// of any descriptor 3 that the user meant for the command.
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot make a socket for its keeper: %w", err)
	}
	syscall.CloseOnExec(ends[0])
	defer syscall.Close(ends[1])
	line := os.NewFile(uintptr(ends[0]), "the line to the keeper")
	keeper := &exec.Cmd{
		Path: program, Args: append([]string{keeperName, strconv.Itoa(ends[1])}, command.Args...), Env: command.Env,
		Stdin: command.Stdin, Stdout: command.Stdout, Stderr: command.Stderr,
	}
	if err := keeper.Start(); err != nil {
		return nil, nil, errors.Join(fmt.Errorf("cannot start its keeper: %w", err), line.Close())
	}
	return keeper, line, nil
}
