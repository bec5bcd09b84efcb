package ctl

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/cli/keeper"
	"github.com/shardd/shardd/machine/lock"
)

const (
	defaultKillAfter = 10 * time.Second
	// maxLostGrace bounds the time between SIGTERM and SIGKILL once the lock is lost. If someone
	// released it, another may hold it already.
	maxLostGrace = time.Second
)

func (g *globals) lockRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run SPACE NAME -- COMMAND",
		Short: "Run a command while holding a lock",
		Long: `Wait for a lock, run a command while renewing it, and release it. --timeout bounds only the wait.

COMMAND finds the fencing token in SHARDD_FENCING_TOKEN. When it exits, the lock is lost, or shardctl
is interrupted or killed, every process that it started is sent SIGTERM and then SIGKILL. They have
all ended before the lock passes on. The exit code is COMMAND's, or 4 if the lock was lost.`,
		Example: "  shardctl lock run lock report --ttl 10s -- ./report.sh --daily",
		Args: func(cmd *cobra.Command, args []string) error {
			if cmd.ArgsLenAtDash() != 2 || len(args) < 3 {
				return fmt.Errorf("the form is '%s SPACE NAME -- COMMAND', with -- before the command", cmd.CommandPath())
			}
			return nil
		},
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	ttl, killAfter := addLockTTL(cmd), cli.Duration{Duration: defaultKillAfter}
	cmd.Flags().Var(&killAfter, "kill-after", "the time between SIGTERM and SIGKILL, while the lock is still held")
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
			ctx, stop := cli.Interruptible(cmd.Context(), cli.Hangup()...)
			defer stop()
			ctx, giveUp := context.WithCancelCause(ctx)
			defer giveUp(nil)
			endWait := context.AfterFunc(waiting, func() { giveUp(context.Cause(waiting)) })
			started := false
			err = locks.Run(ctx, name, ttl.Duration, func(ctx context.Context, token uint64) error {
				started = endWait()
				if !started {
					return context.Cause(waiting)
				}
				return runFenced(ctx, ttl.Duration, keeper.Command{
					Args: command, Env: append(os.Environ(), fmt.Sprint("SHARDD_FENCING_TOKEN=", token)),
					Stdin: cmd.InOrStdin(), Stdout: cmd.OutOrStdout(), Stderr: cmd.ErrOrStderr(), Grace: killAfter.Duration,
				})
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

// runFenced runs command as the work of a lock, until all its processes have ended. It returns an
// error with the command's exit code unless that is 0.
func runFenced(ctx context.Context, ttl time.Duration, command keeper.Command) error {
	first, _ := leaseOf(ctx, ttl)
	renewals, ended := make(chan keeper.Lease), make(chan struct{})
	var renewer sync.WaitGroup
	renewer.Go(func() { passLeases(ctx, ttl, renewals, ended) })
	exit, err := keeper.Run(command, first, renewals)
	close(ended)
	renewer.Wait()
	if err != nil || exit.Code == 0 {
		return cannot(err, "run the command")
	}
	return cli.Exitf(cli.ExitCode(exit.Code), "%s ended with %s", command.Args[0], exit.Text)
}

// passLeases sends each new lease until ended is closed. It goes on after an interrupt, since the
// lock is renewed while the processes stop.
func passLeases(ctx context.Context, ttl time.Duration, to chan<- keeper.Lease, ended <-chan struct{}) {
	for interrupted := ctx.Done(); ; {
		lease, changed := leaseOf(ctx, ttl)
		select {
		case to <- lease:
		case <-ended:
			return
		}
		select {
		case <-changed:
		case <-interrupted:
			interrupted = nil
		case <-ended:
			return
		}
	}
}

// leaseOf gives the processes up to half of the lock's last tenth to stop. The rest is for clocks
// that disagree.
func leaseOf(ctx context.Context, ttl time.Duration) (lease keeper.Lease, changed <-chan struct{}) {
	deadline, changed := lock.HeldUntil(ctx)
	lease = keeper.Lease{Term: deadline, Kill: deadline.Add(min(ttl/20, maxLostGrace))}
	if ctx.Err() != nil {
		lease.Term = time.Now()
	}
	return lease, changed
}
