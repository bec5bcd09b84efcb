package ctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/cli"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/view"
	sharddpb "github.com/shardd/shardd/proto"
)

const statusPoll = 50 * time.Millisecond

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
				if errors.Is(err, client.ErrUnknownOutcome) {
					return cli.Exitf(cli.UnknownOutcome, "cannot finish init: %w\nIt is safe to run init again, with a longer --timeout if need be.", err)
				}
				if err != nil {
					return cannot(err, "finish init")
				}
				view := struct {
					Cluster string `json:"cluster"`
					Founded bool   `json:"founded"`
				}{reply.GetCluster(), reply.GetFounded()}
				if view.Founded {
					return s.result(view, "founded cluster %s", view.Cluster)
				}
				return s.result(view, "cluster %s is already initialised", view.Cluster)
			})
		},
	}
	cmd.Flags().IntVar(&nodes, "nodes", 0, "return only once `N` nodes have joined")
	cmd.Flags().BoolVar(&leases, "leases", false, "allow lease reads, which trust clocks to keep their rate within 5%")
	return cmd
}

func (g *globals) statusCommand() *cobra.Command {
	var wait, full bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the cluster's health; exit 1 unless every shard has a leader",
		Example: "  shardctl status\n  shardctl status --wait --full --timeout 2m   # before restarting the next node",
		Args:    cli.ArgsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			good := (*sharddpb.StatusResponse).GetHealthy
			if full {
				good = (*sharddpb.StatusResponse).GetFull
			}
			return g.run(cmd, func(ctx context.Context, s *session) error {
				status, err := s.admin.Status(ctx)
				if wait && !good(status) {
					status, err = s.awaitStatus(ctx, good, status, err)
				}
				if err != nil {
					return cannot(err, "get the cluster's status")
				}
				if err := s.printStatus(status); err != nil || good(status) {
					return err
				}
				if g.node != "" && g.node != status.GetControllerLeader() {
					return fmt.Errorf("node %q cannot tell by itself whether the cluster is healthy; leave --node out to ask the controller's leader", g.node)
				}
				verdict := "the cluster is not healthy"
				if status.GetHealthy() {
					verdict = "the cluster serves, but not every replica is in place and caught up"
				}
				return advise(errors.New(verdict), "'shardctl nodes' and 'shardctl shards' show what is missing.")
			})
		},
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "wait, up to --timeout, until it would exit 0")
	cmd.Flags().BoolVar(&full, "full", false, "also require every replica to be in place, live and caught up")
	return cmd
}

// awaitStatus asks again until the status is good or ctx ends, and returns the last real answer.
// It waits through "not initialised" too, since init may be running beside it.
func (s *session) awaitStatus(ctx context.Context, good func(*sharddpb.StatusResponse) bool, status *sharddpb.StatusResponse, err error) (*sharddpb.StatusResponse, error) {
	for !good(status) && (err == nil || refusedAs(err, refusal.Uninitialised)) {
		select {
		case <-time.After(statusPoll):
		case <-ctx.Done():
			return status, err
		}
		if next, nextErr := s.admin.Status(ctx); nextErr == nil {
			status, err = next, nil
		}
	}
	return status, err
}

func (o output) printStatus(status *sharddpb.StatusResponse) error {
	v := view.OfStatus(status)
	if o.json {
		return writeJSON(o.stdout, v)
	}
	t := newTable(o.stdout, "")
	t.add("cluster", v.Cluster)
	t.add("healthy", yesNo(v.Healthy))
	t.add("controller", fmt.Sprintf("leader %s, voters %s", cmp.Or(v.Controller.Leader, "none"), strings.Join(v.Controller.Voters, ",")))
	t.add("nodes", fmt.Sprintf("%d of %d live", v.LiveNodes, v.Nodes))
	t.add("shards", v.Shards)
	for _, problem := range v.Problems {
		t.add("problem", problem)
	}
	for _, note := range v.Notes {
		t.add("note", note)
	}
	return t.flush()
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
