package ctl

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) opsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "ops",
		Short:   "List the operations that are running, and the latest that ended",
		Example: "  shardctl ops\n  shardctl ops wait 7\n  shardctl ops cancel 7",
		Args:    cli.NoSubcommand,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return g.run(cmd, func(ctx context.Context, s *session) error {
				ops, err := s.admin.Operations(ctx)
				if err != nil {
					return cannot(err, "list the operations")
				}
				return list(s.output, ops, viewOperation, operationColumns, "There have been no operations.")
			})
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use:               "wait ID",
		Short:             "Wait for an operation to end; exit 1 if it failed",
		Example:           "  op=$(shardctl move 2 --from n1 --to n4 --no-wait)\n  shardctl ops wait \"$op\"",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(operationIDs),
		RunE: onOperation(func(cmd *cobra.Command, id uint64) error {
			return g.runLong(cmd, func(ctx context.Context, s *session) error {
				return s.follow(ctx, fmt.Sprintf("finish operation %d", id), &sharddpb.Operation{Id: id})
			})
		}),
	}, g.opsCancelCommand())
	cli.Advise(cmd, "'shardctl ops' alone lists the operations", "list", "ls")
	return cmd
}

func (g *globals) opsCancelCommand() *cobra.Command {
	var how launch
	cmd := &cobra.Command{
		Use:   "cancel ID",
		Short: "Give an operation up; exit 1 if it is too late for that",
		Long: `Give an operation up, and wait until it has been undone. A drain leaves the replicas that it has
already moved where they are, and puts the node back in service.`,
		Example:           "  shardctl ops cancel 7",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(operationIDs),
		RunE: onOperation(func(cmd *cobra.Command, id uint64) error {
			return g.runLong(cmd, func(ctx context.Context, s *session) error { return s.cancel(ctx, id, how.noWait) })
		}),
	}
	how.addNoWait(cmd)
	return cmd
}

func (s *session) cancel(ctx context.Context, id uint64, noWait bool) error {
	goal := fmt.Sprintf("cancel operation %d", id)
	asking, stop := s.request(ctx)
	defer stop()
	op, err := s.admin.Cancel(asking, id)
	switch {
	case err != nil:
		return cannot(err, "%s", goal)
	case noWait:
		return s.result(viewOperation(op), "%d", id)
	}
	op, err = s.await(ctx, goal, op)
	switch op.GetState() {
	case sharddpb.Operation_STATE_FAILED:
		return s.result(viewOperation(op), "cancelled: %s", op.GetPlan())
	case sharddpb.Operation_STATE_DONE:
		return fmt.Errorf("cannot %s: it was too late, and the operation (%s) is done", goal, op.GetPlan())
	default:
		return err
	}
}

type operationView view.Operation

func viewOperation(op *sharddpb.Operation) operationView { return operationView(view.OfOperation(op)) }

const operationColumns = "ID STATE STARTED TOOK PLAN REASON DETAIL"

func (v operationView) cells() []any {
	took := ""
	if !v.Ended.IsZero() {
		took = v.Ended.Sub(v.Started).Round(time.Millisecond).String()
	}
	return []any{v.Op, v.State, v.Started.Format(time.RFC3339), took, v.Plan, v.Reason, cmp.Or(v.Error, v.Step)}
}
