package ctl

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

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
	for !good(status) && (err == nil || refusedAs(err, refusal.Uninitialised)) && pause(ctx) {
		if next, nextErr := s.admin.Status(ctx); nextErr == nil {
			status, err = next, nil
		}
	}
	return status, err
}

func (o output) printStatus(status *sharddpb.StatusResponse) error {
	v := view.OfStatus(status)
	if o.json {
		return view.Write(o.stdout, v)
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
