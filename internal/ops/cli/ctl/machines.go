package ctl

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) machinesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "machines",
		Short: "List the machines, with the version in force and each node's",
		Long: `List the machines. VERSION is the one in force, which a machine's first space fixes and 'upgrade'
raises. BEHIND counts the shards that are not at it yet. NODES has the highest that each can run.`,
		Example: "  shardctl machines",
		Args:    cli.ArgsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return g.run(cmd, func(ctx context.Context, s *session) error {
				machines, err := s.admin.Machines(ctx)
				if err != nil {
					return cannot(err, "list the machines")
				}
				return list(s.output, machines, viewMachine, machineColumns, "No node has joined yet.")
			})
		},
	}
}

type machineView struct {
	Name         string      `json:"name"`
	Version      uint32      `json:"version"`
	Spaces       []string    `json:"spaces"`
	Shards       uint32      `json:"shards"`
	ShardsBehind uint32      `json:"shards_behind"`
	Nodes        []buildView `json:"nodes"`
}

type buildView struct {
	Name    string `json:"name"`
	Version uint32 `json:"version"`
}

func viewMachine(m *sharddpb.MachineStatus) machineView {
	v := machineView{m.GetName(), m.GetVersion(), append([]string{}, m.GetSpaces()...), m.GetShards(), m.GetShardsBehind(), []buildView{}}
	for _, build := range m.GetBuilds() {
		v.Nodes = append(v.Nodes, buildView{build.GetNode(), build.GetVersion()})
	}
	return v
}

const machineColumns = "NAME VERSION SPACES SHARDS BEHIND NODES"

func (v machineView) cells() []any {
	var version any = v.Version
	if v.Version == 0 {
		version = ""
	}
	var nodes []string
	for _, n := range v.Nodes {
		nodes = append(nodes, fmt.Sprintf("%s=%d", n.Name, n.Version))
	}
	return []any{v.Name, version, v.Spaces, v.Shards, v.ShardsBehind, nodes}
}

func (g *globals) upgradeCommand() *cobra.Command {
	var (
		how           launch
		to            uint32
		cluster, hold bool
	)
	cmd := &cobra.Command{
		Use:   "upgrade [MACHINE]",
		Short: "Raise a machine's version in all its shards, or the cluster version",
		Long: `Raise a machine's version in all its shards, to the highest that any node has. First restart the
nodes with the new build, one at a time: this fails at once unless all can run it. A version never
goes down, so afterwards an older build parks its replicas.

With --cluster, raise the version of shardd's own formats. That happens by itself once every node has
had a new release for an hour, unless --hold is given. Until then a node can go back to its old one.` + operationHelp,
		Example:           "  shardctl upgrade bank --dry-run\n  shardctl upgrade bank --to 2\n  shardctl upgrade --cluster --hold",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(machineNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			req := &sharddpb.UpgradeRequest{Version: to, Cluster: cluster, Hold: hold, DryRun: how.dryRun}
			goal := "raise the cluster version"
			switch {
			case cluster && (len(args) > 0 || cmd.Flags().Changed("to")):
				return cli.Usagef("--cluster takes no MACHINE and no --to")
			case cluster && hold:
				goal = "hold the cluster version"
			case cluster:
			case hold:
				return cli.Usagef("--hold needs --cluster: a machine's version never rises by itself")
			case len(args) == 0:
				return cli.Usagef("give a MACHINE, or --cluster")
			case cmd.Flags().Changed("to") && to == 0:
				return cli.Usagef("--to cannot be 0: versions start at 1")
			default:
				req.Machine = strings.TrimSpace(args[0])
				goal = fmt.Sprintf("upgrade machine %.64q", req.GetMachine())
			}
			return g.runLong(cmd, how.action(goal,
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.Upgrade(ctx, req)
				}))
		},
	}
	how.addFlags(cmd)
	cmd.Flags().Uint32Var(&to, "to", 0, "raise it to this `VERSION` only")
	cmd.Flags().BoolVar(&cluster, "cluster", false, "raise the cluster version now, and end any hold")
	cmd.Flags().BoolVar(&hold, "hold", false, "with --cluster: keep the version from rising by itself, so that a rollback stays possible")
	return cmd
}
