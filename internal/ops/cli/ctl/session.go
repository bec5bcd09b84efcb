package ctl

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
)

const (
	defaultTimeout = 10 * time.Second
	pollInterval   = 50 * time.Millisecond
)

// timedOut is a deadline that passed, in words that say how long it was.
type timedOut time.Duration

func (t timedOut) Error() string { return "timed out after " + time.Duration(t).String() }

func (timedOut) Unwrap() error { return context.DeadlineExceeded }

// session is one command's connection to the cluster.
type session struct {
	output
	client *client.Client
	admin  *client.Admin
	// patience is how long one request may take, also in a command with no time limit.
	patience time.Duration
}

type action func(context.Context, *session) error

// run connects and does act, all within --timeout.
func (g *globals) run(cmd *cobra.Command, act action) error {
	return g.begin(cmd, true, g.connected(act))
}

// runLong connects and does act, which has no time limit unless --timeout was given.
func (g *globals) runLong(cmd *cobra.Command, act action) error {
	return g.runOffline(cmd, g.connected(act))
}

// runOffline is runLong for an action that needs no cluster. Its session has no client.
func (g *globals) runOffline(cmd *cobra.Command, act action) error {
	return g.begin(cmd, cmd.Flags().Changed("timeout"), act)
}

func (g *globals) begin(cmd *cobra.Command, limited bool, act action) error {
	// A script's unset variable must not turn a command on whatever cluster is at the default address.
	if cmd.Flags().Changed("endpoints") && len(g.endpoints.List) == 0 {
		return cli.Usagef("--endpoints is empty: give a node's address, or leave it out for %s", cli.Loopback(cli.DefaultPort))
	}
	ctx, stop := cli.Interruptible(cmd.Context())
	defer stop()
	s := &session{output: g.output(cmd), patience: g.timeout.Duration}
	if limited {
		var cancel context.CancelFunc
		ctx, cancel = s.request(ctx)
		defer cancel()
	}
	return act(ctx, s)
}

// connected gives act's session a client.
func (g *globals) connected(act action) action {
	return func(ctx context.Context, s *session) (err error) {
		dialing, cancel := s.request(ctx)
		defer cancel()
		s.client, err = client.Dial(dialing, g.config())
		if err != nil {
			return explainDial(err)
		}
		defer func() { _ = s.client.Close() }() // The command's outcome is settled by then.
		s.admin = s.client.Admin()
		return explain(act(ctx, s))
	}
}

func (g *globals) config() client.Config {
	endpoints := g.endpoints.List
	if len(endpoints) == 0 {
		endpoints = []string{cli.Loopback(cli.DefaultPort)}
	}
	return client.Config{Endpoints: endpoints, Node: g.node, Certs: g.certs}
}

// request bounds one request.
func (s *session) request(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, s.patience, timedOut(s.patience))
}

// whyEnded says why ctx is done.
func whyEnded(ctx context.Context) string {
	if cause := context.Cause(ctx); errors.Is(cause, context.DeadlineExceeded) {
		return cause.Error()
	}
	return "interrupted"
}

// pause waits between two looks at the cluster, and reports whether ctx allows another.
func pause(ctx context.Context) bool {
	select {
	case <-time.After(pollInterval):
		return true
	case <-ctx.Done():
		return false
	}
}
