package ctl

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) nodeCommand() *cobra.Command {
	drain := g.changeNode(&cobra.Command{
		Use:   "drain NAME",
		Short: "Move a node's replicas elsewhere, and give it no more",
		Long: `Move a node's replicas elsewhere, pinned ones too, and give it no more until 'node undrain'.
This works while the balancer is off.` + operationHelp,
		Example: "  shardctl node drain n2 --dry-run\n  shardctl node drain n2 --leaders-only   # before a restart",
	}, sharddpb.ChangeNodeRequest_CHANGE_DRAIN)

	undrain := g.changeNode(&cobra.Command{
		Use:     "undrain NAME",
		Short:   "Let a node take replicas and leaderships again",
		Example: "  shardctl node undrain n2",
	}, sharddpb.ChangeNodeRequest_CHANGE_UNDRAIN)

	remove := g.changeNode(&cobra.Command{
		Use:        "remove NAME",
		SuggestFor: []string{"delete", "drop", "rm"},
		Short:      "Drain a node, live or dead, and take it out of the cluster",
		Long: `Drain a node, live or dead, and take it out of the cluster. Its data directory can never join
again.` + operationHelp,
		Example: "  shardctl node remove n2",
	}, sharddpb.ChangeNodeRequest_CHANGE_REMOVE)

	replace := g.changeNode(&cobra.Command{
		Use:   "replace OLD NEW",
		Short: "Remove a node, moving its replicas to another",
		Long: `Remove the node OLD, live or dead, moving its replicas to NEW, which must have joined.
NEW may also be a node that waits for OLD's name: give that name, or its address.` + operationHelp,
		Example: "  shardctl node replace n2 n5\n  shardctl node replace n2 n2   # a new host under the old name",
	}, sharddpb.ChangeNodeRequest_CHANGE_REPLACE)
	replace.ValidArgsFunction = g.completer(nodeNames)

	cmd := cli.Group(&cobra.Command{
		Use:   "node",
		Short: "Drain, remove and replace nodes",
		Long:  "Drain, remove and replace nodes. To add one, start it with the cluster's --join list.\n'shardctl nodes' lists them.",
	}, drain, undrain, remove, replace)
	cli.Advise(cmd, "'shardctl nodes' lists the nodes", "list", "ls")
	cli.Advise(cmd, "to add a node, start it with the cluster's --join list", "add", "join")
	return cmd
}

// changeNode completes a command whose arguments are a node and perhaps its replacement.
func (g *globals) changeNode(cmd *cobra.Command, change sharddpb.ChangeNodeRequest_Change) *cobra.Command {
	var (
		how         launch
		leadersOnly bool
	)
	how.addFlags(cmd)
	if change == sharddpb.ChangeNodeRequest_CHANGE_DRAIN {
		cmd.Flags().BoolVar(&leadersOnly, "leaders-only", false, "move only its leaderships, and no data")
	}
	cmd.Args, cmd.ValidArgsFunction = cli.ArgsFromUse, g.completeFirst(nodeNames)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		req := &sharddpb.ChangeNodeRequest{Name: args[0], Change: change, DryRun: how.dryRun}
		if leadersOnly {
			req.Change = sharddpb.ChangeNodeRequest_CHANGE_DRAIN_LEADERS
		}
		if len(args) > 1 {
			req.Replacement = args[1]
		}
		return g.runLong(cmd, how.action(fmt.Sprintf("%s node %q", cmd.Name(), req.GetName()),
			func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
				return admin.ChangeNode(ctx, req)
			}))
	}
	return cmd
}

func (g *globals) nodesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "nodes",
		Short:   "List the nodes",
		Example: "  shardctl nodes\n  shardctl nodes --node n2   # as n2 sees them",
		Args:    cli.ArgsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return g.run(cmd, func(ctx context.Context, s *session) error {
				nodes, err := s.admin.Nodes(ctx)
				if err != nil {
					return cannot(err, "list the nodes")
				}
				return list(s.output, nodes, viewNode, nodeColumns, "No node has joined yet.")
			})
		},
	}
}

type nodeView view.Node

func viewNode(status *sharddpb.NodeStatus) nodeView { return nodeView(view.OfNode(status)) }

const nodeColumns = "NAME ADDRESS ZONE LIVE STATE REPLICAS LEADERS MACHINES"

func (v nodeView) cells() []any {
	return []any{v.Name, v.Address, v.Zone, yesNo(v.Live), v.State, v.Replicas, v.Leaders, v.Machines}
}
