package ctl

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
)

func (g *globals) initCommand() *cobra.Command {
	var nodes int
	var leases bool
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Found the cluster",
		Long: `Found the cluster, once every node in the --join list is running.

It returns when the controller has all its voters. Repeating it changes nothing and exits 0.
Only the first init decides on --leases, and one that differs later is refused.`,
		Example: "  shardctl init --nodes 3",
		Args:    cli.ArgsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("nodes") && nodes < 1 {
				return cli.Usagef("--nodes must be 1 or more, not %d", nodes)
			}
			return g.run(cmd, func(ctx context.Context, s *session) error {
				reply, err := s.admin.Init(ctx, client.InitOptions{Nodes: nodes, Leases: leases})
				if err != nil {
					return explainInit(cannot(err, "finish init"))
				}
				v := initView{reply.GetCluster(), reply.GetFounded()}
				if v.Founded {
					return s.result(v, "founded cluster %s", v.Cluster)
				}
				return s.result(v, "cluster %s is already initialised", v.Cluster)
			})
		},
	}
	cmd.Flags().IntVar(&nodes, "nodes", 0, "return only once `N` nodes have joined")
	cmd.Flags().BoolVar(&leases, "leases", false, "allow lease reads, which trust clocks to keep their rate within 10%")
	return cmd
}

type initView struct {
	Cluster string `json:"cluster"`
	Founded bool   `json:"founded"`
}

// explainInit keeps a timeout from the usual advice, since before init status only says to run init.
func explainInit(err error) error {
	const advice = "It is safe to run init again, with a longer --timeout if need be."
	switch {
	case errors.Is(err, client.ErrUnknownOutcome):
		return cli.Exitf(cli.UnknownOutcome, "%w", advise(err, advice))
	case errors.Is(err, context.DeadlineExceeded):
		return cli.Exitf(cli.Failed, "%w", advise(err, advice))
	}
	return err
}
