package ctl

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

// silenceLimit is how long a wait with no time limit goes between checks that some node still
// answers, and how long it gives each check. A whole cluster can restart in that time.
const silenceLimit = 30 * time.Second

// launch is how a command starts an operation and follows it.
type launch struct{ noWait, dryRun bool }

func (l *launch) addNoWait(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&l.noWait, "no-wait", false, "print the operation's ID and return at once")
}

func (l *launch) addFlags(cmd *cobra.Command) {
	l.addNoWait(cmd)
	cmd.Flags().BoolVar(&l.dryRun, "dry-run", false, "check the request and print the plan, changing nothing")
}

// action starts an operation, follows it as the flags say, and prints the result. The goal is a
// phrase such as "split shard 2".
func (l *launch) action(goal string, start func(context.Context, *client.Admin) (*sharddpb.Operation, error)) action {
	return func(ctx context.Context, s *session) error {
		starting, cancel := s.request(ctx)
		defer cancel()
		op, err := start(starting, s.admin)
		switch {
		case errors.Is(err, client.ErrUnknownOutcome):
			return cli.Exitf(cli.UnknownOutcome, "no answer to the request to %s: %w\nIt may have started: 'shardctl ops' will show.", goal, err)
		case err != nil:
			return cannot(err, "%s", goal)
		case l.dryRun:
			return s.plan(op)
		case l.noWait:
			return s.result(viewOperation(op), "%d", op.GetId())
		}
		return afterStart(op, s.follow(ctx, goal, op))
	}
}

// afterStart gives its exit code to an error that came after the command had started op. Only a
// split, a move or a transfer that has failed is known to have left nothing behind.
func afterStart(op *sharddpb.Operation, err error) error {
	if _, coded := cli.CodeOf(err); coded || err == nil {
		return err
	}
	if errors.Is(err, client.ErrNotApplied) && slices.Contains([]string{"split", "move", "transfer"}, op.GetKind()) {
		return err
	}
	return cli.Exitf(cli.UnknownOutcome, "%w\nPart of the change may have been made: see 'shardctl ops' and 'shardctl status'.", err)
}

// plan prints the result of a dry run.
func (s *session) plan(op *sharddpb.Operation) error {
	v := viewOperation(op)
	v.State = "planned"
	return s.result(v, "plan: %s", op.GetPlan())
}

// follow waits for op to end, and prints the result.
func (s *session) follow(ctx context.Context, goal string, op *sharddpb.Operation) error {
	if op.GetState() != sharddpb.Operation_STATE_DONE {
		var err error
		op, err = s.await(ctx, goal, op)
		if err != nil {
			return err
		}
	}
	v := viewOperation(op)
	if v.Kind == "split" {
		return s.result(v, "done: %s; the halves are shards %d and %d", v.Plan, v.Left, v.Right)
	}
	return s.result(v, "done: %s", v.Plan)
}

// await returns op as it ended. It does so with an error too, if op failed.
func (s *session) await(ctx context.Context, goal string, op *sharddpb.Operation) (*sharddpb.Operation, error) {
	bar := s.startProgress(goal)
	defer bar.stop()
	id := op.GetId()
	leave := func(why string) error {
		if step := op.GetStep(); step != "" {
			why += " (last step: " + step + ")"
		}
		return cli.Exitf(cli.UnknownOutcome, "%s\nOperation %d is left running. 'shardctl ops wait %[2]d' follows it.", why, id)
	}
	for {
		stretch, cancel := context.WithTimeout(ctx, silenceLimit)
		ended, err := s.admin.Wait(stretch, id, func(latest *sharddpb.Operation) {
			op = latest
			bar.set(int64(op.GetStepsDone()), int64(op.GetSteps()), op.GetStep())
		})
		expired := stretch.Err() != nil || errors.Is(err, context.DeadlineExceeded)
		cancel()
		switch {
		case err == nil:
			return ended, nil
		case !expired:
			return ended, cannot(err, "%s", goal)
		}
		answers := s.answers(ctx)
		if ctx.Err() != nil {
			return nil, leave(whyEnded(ctx))
		}
		if !answers {
			return nil, leave(fmt.Sprintf("no node has answered for %s", silenceLimit))
		}
	}
}

// answers reports whether any node is there. Status needs no leader.
func (s *session) answers(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, silenceLimit)
	defer cancel()
	_, err := s.admin.Status(ctx)
	return err == nil
}
