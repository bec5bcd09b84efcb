package ctl

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/lock"
)

const defaultLockTTL = 30 * time.Second

type lockView struct {
	entryView
	Token uint64 `json:"token"`
}

func (g *globals) lockCommand() *cobra.Command {
	return cli.Group(&cobra.Command{
		Use:     "lock",
		Short:   "Take, renew and release locks with fencing tokens",
		Example: "  shardctl space create locks --machine lock\n  shardctl lock run locks report -- ./report.sh",
	}, g.lockRunCommand(), g.lockAcquireCommand(),
		g.lockTokenCommand("renew", "renewed", "Start a lock's TTL again", (*lock.Locks).Renew),
		g.lockTokenCommand("release", "released", "Free a lock", (*lock.Locks).Release))
}

func addLockTTL(cmd *cobra.Command) *cli.Duration {
	ttl := &cli.Duration{Duration: defaultLockTTL}
	cmd.Flags().Var(ttl, "ttl", "the lock expires this long after it was taken or last renewed")
	return ttl
}

// locks gives up on a cluster that is not there, even in a command with no time limit.
func (s *session) locks(ctx context.Context, name string) (*lock.Locks, error) {
	ctx, cancel := s.request(ctx)
	defer cancel()
	space := s.client.Space(name)
	info, err := space.Info(ctx)
	if err != nil {
		return nil, cannot(err, "use space %q", name)
	}
	if info.Machine != lock.Machine.Name() {
		return nil, advise(fmt.Errorf("space %q is served by machine %q, and holds no locks", name, info.Machine),
			"'shardctl space create NAME --machine lock' makes one that does.")
	}
	return lock.NewLocks(space), nil
}

func (g *globals) lockAcquireCommand() *cobra.Command {
	var raw bool
	cmd := &cobra.Command{
		Use:               "acquire SPACE NAME",
		Short:             "Wait for a lock, take it, and print its fencing token",
		Long:              "Wait for a lock, take it, and print its fencing token. Nothing renews it: see 'shardctl lock run'.",
		Example:           "  token=$(shardctl lock acquire lock report --ttl 5m)",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	ttl := addLockTTL(cmd)
	addRaw(cmd, &raw)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		space, name := args[0], args[1]
		if err := checkTTL(*ttl, lock.MinTTL, lock.MaxTTL); err != nil {
			return err
		}
		return g.runLong(cmd, func(ctx context.Context, s *session) error {
			locks, err := s.locks(ctx, space)
			if err != nil {
				return err
			}
			token, err := locks.Acquire(ctx, name, ttl.Duration)
			if err != nil {
				return cannot(err, "acquire lock %s", keyIn(space, name))
			}
			if s.json {
				return view.Write(s.stdout, lockView{viewKey(name), token})
			}
			return s.value(strconv.AppendUint(nil, token, 10), raw)
		})
	}
	return cmd
}

func (g *globals) lockTokenCommand(verb, done, short string, act func(*lock.Locks, context.Context, string, uint64, ...machine.Option) error) *cobra.Command {
	return &cobra.Command{
		Use:               verb + " SPACE NAME TOKEN",
		Short:             short + "; exit 4 unless TOKEN holds it",
		Example:           "  shardctl lock " + verb + ` lock report "$token"`,
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			space, name := args[0], args[1]
			token, err := strconv.ParseUint(strings.TrimSpace(args[2]), 10, 64)
			if err != nil {
				return cli.Usagef("TOKEN must be the number that 'shardctl lock acquire' printed, not %q", args[2])
			}
			return g.run(cmd, func(ctx context.Context, s *session) error {
				locks, err := s.locks(ctx, space)
				if err != nil {
					return err
				}
				err = cannot(act(locks, ctx, name, token), "%s lock %s", verb, keyIn(space, name))
				if errors.Is(err, lock.ErrNotHeld) {
					return advise(err, "It may have expired. Stop the work that it guarded, and acquire it again.")
				}
				if err != nil {
					return err
				}
				return s.result(lockView{viewKey(name), token}, "%s %s", done, cli.Literal(name))
			})
		},
	}
}
