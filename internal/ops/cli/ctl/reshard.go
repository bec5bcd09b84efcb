package ctl

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

const operationHelp = `

The cluster carries the operation through, whatever crashes meanwhile. Ctrl-C stops only the
waiting, and 'shardctl ops wait ID' takes it up again.`

func (g *globals) splitCommand() *cobra.Command {
	var (
		req sharddpb.SplitRequest
		at  string
		by  = cli.NewChoice("size", "load")
		how launch
	)
	cmd := &cobra.Command{
		Use:   "split SHARD",
		Short: "Cut a shard in two, while it serves",
		Long: `Cut a shard in two, while it serves. The left half keeps the ID, and both halves stay on the
same nodes, so no data is copied.` + operationHelp,
		Example:           "  shardctl split 2          # at the middle of its data\n  shardctl split 2 --by load\n  shardctl split 2 --at m --if-epoch 1",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(shardIDs),
		RunE: onShard(func(cmd *cobra.Command, shard uint64) error {
			req.Shard = shard
			if cmd.Flags().Changed("if-epoch") && req.GetIfEpoch() == 0 {
				return cli.Usagef("--if-epoch must be 1 or more; 'shardctl shards' shows each shard's epoch")
			}
			if cmd.Flags().Changed("at") {
				if cmd.Flags().Changed("by") {
					return cli.Usagef("give --at or --by, not both: --by chooses the key")
				}
				req.At = []byte(at)
			}
			req.ByLoad, req.DryRun = by.String() == "load", how.dryRun
			return g.runLong(cmd, how.action(fmt.Sprintf("split shard %d", shard),
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.Split(ctx, &req)
				}))
		}),
	}
	cmd.Flags().StringVar(&at, "at", "", "the right half's first `KEY` (default: the middle of the data)")
	cmd.Flags().Uint64Var(&req.IfEpoch, "if-epoch", 0, "exit 4 unless the shard's epoch is `E`, so that a repeat cannot split twice")
	cmd.Flags().Var(by, "by", "cut at the key that halves the shard's data, or its recent calls")
	how.addFlags(cmd)
	cli.CompleteFlag(cmd, "by", by.Complete)
	return cmd
}

func (g *globals) mergeCommand() *cobra.Command {
	var (
		yes bool
		how launch
	)
	cmd := &cobra.Command{
		Use:   "merge SHARD",
		Short: "Make a shard absorb its right neighbour",
		Long: `Make a shard absorb its right neighbour, which is first moved to the same nodes. Every replica of
both must be live. Calls to the neighbour's keys wait while the two are joined.` + operationHelp,
		Example:           "  shardctl merge 2\n  shardctl merge 2 --dry-run",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(shardIDs),
		RunE: onShard(func(cmd *cobra.Command, shard uint64) error {
			return g.runLong(cmd, how.action(fmt.Sprintf("merge shard %d", shard),
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.Merge(ctx, &sharddpb.MergeRequest{Shard: shard, DryRun: how.dryRun, Confirm: yes})
				}))
		}),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "confirm that the neighbour's keys are to lose replicas, leaving fewer than three")
	how.addFlags(cmd)
	return cmd
}

func (g *globals) moveCommand() *cobra.Command {
	var (
		req      sharddpb.MoveRequest
		replicas cli.List
		how      launch
	)
	cmd := &cobra.Command{
		Use:   "move SHARD",
		Short: "Move a shard's replicas to other nodes, while it serves",
		Long: `Move a shard's replicas to other nodes, while it serves. New replicas catch up before they vote.
Give either --replicas, or --from and --to. The balancer then leaves it there until 'shardctl unpin'.
Lowering its replicas to 1 or 2 needs --yes, since so few cannot serve through the loss of a node.` + operationHelp,
		Example:           "  shardctl move 2 --from n1 --to n4\n  shardctl move 2 --replicas n3,n4,n5 --dry-run",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(shardIDs),
		RunE: onShard(func(cmd *cobra.Command, shard uint64) error {
			req.Shard = shard
			whole := len(replicas) > 0
			if (req.GetFrom() != "") == whole || (req.GetTo() != "") == whole {
				return cli.Usagef("say where to: either --replicas A,B,C, or both --from A and --to B")
			}
			req.Replicas, req.DryRun = replicas, how.dryRun
			return g.runLong(cmd, how.action(fmt.Sprintf("move shard %d", shard),
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.Move(ctx, &req)
				}))
		}),
	}
	cmd.Flags().Var(&replicas, "replicas", "all the nodes `A,B,C` that are to hold the shard")
	cmd.Flags().StringVar(&req.From, "from", "", "the `NODE` that gives up its replica")
	cmd.Flags().StringVar(&req.To, "to", "", "the `NODE` that takes its place")
	cmd.Flags().BoolVar(&req.Confirm, "yes", false, "confirm that replicas are to be deleted, leaving fewer than three")
	how.addFlags(cmd)
	cli.CompleteFlag(cmd, "replicas", g.completeList(nodeNames))
	cli.CompleteFlag(cmd, "from", g.completer(nodeNames))
	cli.CompleteFlag(cmd, "to", g.completer(nodeNames))
	return cmd
}

func (g *globals) transferCommand() *cobra.Command {
	var (
		req sharddpb.TransferRequest
		how launch
	)
	cmd := &cobra.Command{
		Use:               "transfer SHARD",
		Short:             "Hand a shard's leadership to another of its voters",
		Long:              "Hand a shard's leadership to another of its voters. No data moves." + operationHelp,
		Example:           "  shardctl transfer 2 --to n3",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(shardIDs),
		RunE: onShard(func(cmd *cobra.Command, shard uint64) error {
			req.Shard = shard
			if req.GetTo() == "" {
				return cli.Usagef("name the new leader with --to NODE")
			}
			req.DryRun = how.dryRun
			return g.run(cmd, how.action(fmt.Sprintf("transfer shard %d", shard),
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.Transfer(ctx, &req)
				}))
		}),
	}
	cmd.Flags().StringVar(&req.To, "to", "", "the `NODE` that is to lead (required)")
	how.addFlags(cmd)
	cli.CompleteFlag(cmd, "to", g.completer(nodeNames))
	return cmd
}

func (g *globals) unpinCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:               "unpin SHARD",
		Short:             "Let the balancer move a shard that was moved by hand",
		Example:           "  shardctl unpin 2",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(shardIDs),
		RunE: onShard(func(cmd *cobra.Command, shard uint64) error {
			return g.run(cmd, new(launch).action(fmt.Sprintf("unpin shard %d", shard),
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.Unpin(ctx, &sharddpb.UnpinRequest{Shard: shard, Confirm: yes})
				}))
		}),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "confirm that the balancer may delete replicas, leaving fewer than three")
	return cmd
}
