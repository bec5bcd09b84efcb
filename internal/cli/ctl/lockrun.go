package ctl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/cli"
	"github.com/shardd/shardd/machine/lock"
)

func (g *globals) lockRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run SPACE NAME -- COMMAND",
		Short: "Run a command while holding a lock",
		Long: `Wait for a lock, run a command while renewing it, and release it. --timeout bounds only the wait.

COMMAND finds the fencing token in SHARDD_FENCING_TOKEN. It is sent SIGTERM if the lock is lost or
shardctl is interrupted. The exit code is COMMAND's, or 4 if the lock was lost.`,
		Example: "  shardctl lock run lock report --ttl 10s -- ./report.sh --daily",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 2 || len(args) < 3 {
				return fmt.Errorf("the form is '%s SPACE NAME -- COMMAND', with -- before the command", cmd.CommandPath())
			}
			return nil
		},
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	ttl := addLockTTL(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		space, name, command := args[0], args[1], args[2:]
		if err := checkTTL(*ttl, lock.MinTTL, lock.MaxTTL); err != nil {
			return err
		}
		if _, err := exec.LookPath(command[0]); err != nil {
			return cannot(err, "run the command")
		}
		return g.runLong(cmd, func(waiting context.Context, s *session) error {
			locks, err := s.locks(waiting, space)
			if err != nil {
				return err
			}
			ctx, stop := cli.Interruptible(cmd.Context())
			defer stop()
			ctx, giveUp := context.WithCancelCause(ctx)
			defer giveUp(nil)
			endWait := context.AfterFunc(waiting, func() { giveUp(context.Cause(waiting)) })
			started := false
			err = locks.Run(ctx, name, ttl.Duration, func(ctx context.Context, token uint64) error {
				if started = endWait(); !started {
					return context.Cause(waiting)
				}
				return runFenced(ctx, cmd, command, token)
			})
			switch {
			case !started:
				return cannot(err, "acquire lock %s", keyIn(space, name))
			case errors.Is(err, lock.ErrLost):
				return cli.Exitf(cli.Declined, "%s: %w", keyIn(space, name), err)
			default:
				return err
			}
		})
	}
	return cmd
}

// runFenced runs command to its end, and returns an error with its exit code unless that is 0.
func runFenced(ctx context.Context, parent *cobra.Command, command []string, token uint64) error {
	child := exec.CommandContext(ctx, command[0], command[1:]...)
	child.Stdin, child.Stdout, child.Stderr = parent.InOrStdin(), parent.OutOrStdout(), parent.ErrOrStderr()
	child.Env = append(os.Environ(), fmt.Sprint("SHARDD_FENCING_TOKEN=", token))
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	err := child.Run()
	state := child.ProcessState
	if state == nil {
		return cannot(err, "run the command")
	}
	if state.Success() {
		return nil
	}
	code := state.ExitCode()
	if status, ok := state.Sys().(syscall.WaitStatus); ok && status.Signaled() {
		code = 128 + int(status.Signal()) // as a shell has it
	}
	return cli.Exitf(cli.ExitCode(code), "%s ended with %s", command[0], state)
}
