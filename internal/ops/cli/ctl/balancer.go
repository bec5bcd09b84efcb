package ctl

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) balancerCommand() *cobra.Command {
	var repairAfter cli.Duration
	state := cli.NewChoice("on", "off")
	cmd := &cobra.Command{
		Use:   "balancer [on|off]",
		Short: "Show the balancer, or turn it on or off",
		Long: `Show the balancer, after changing what is given.

The balancer replaces lost replicas, splits and merges shards, and evens out the nodes. While it is
off it starts none of that. Operations that are running go on, and so do drains.`,
		Example:           "  shardctl balancer\n  shardctl balancer off\n  shardctl balancer on --repair-after 30m",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: onlyFirst(state.Complete),
		RunE: func(cmd *cobra.Command, args []string) error {
			var req sharddpb.SetBalancerRequest
			if len(args) > 0 {
				if err := state.Set(args[0]); err != nil {
					return cli.Usagef("the balancer cannot be %q: %v", args[0], err)
				}
				req.On = new(state.String() == "on")
			}
			if cmd.Flags().Changed("repair-after") {
				req.RepairAfterMs = new(uint64(max(1, repairAfter.Milliseconds())))
			}
			return g.run(cmd, func(ctx context.Context, s *session) error { return s.steerBalancer(ctx, &req) })
		},
	}
	cmd.Flags().Var(&repairAfter, "repair-after", "how long a node must be dead before its replicas are made again elsewhere (5m in a new cluster)")
	return cmd
}

type balancerView struct {
	On            bool   `json:"on"`
	RepairAfterMs uint64 `json:"repair_after_ms"`
	Activity      string `json:"activity"`
}

func (s *session) steerBalancer(ctx context.Context, req *sharddpb.SetBalancerRequest) error {
	changing := req.On != nil || req.RepairAfterMs != nil
	if changing {
		if _, err := s.admin.SetBalancer(ctx, req); err != nil {
			return cannot(err, "change the balancer")
		}
	}
	balancer, err := s.admin.Balancer(ctx)
	switch {
	case err != nil && changing:
		// Exit code 1 would promise that nothing was changed.
		return cli.Exitf(cli.UnknownOutcome, "the change was made, but cannot be read back: %w", err)
	case err != nil:
		return cannot(err, "read the balancer's settings")
	case s.json:
		return view.Write(s.stdout, balancerView{balancer.GetOn(), balancer.GetRepairAfterMs(), balancer.GetActivity()})
	}
	state := "off"
	if balancer.GetOn() {
		state = "on"
	}
	t := newTable(s.stdout, "")
	t.add("balancer", state)
	t.add("repair after", time.Duration(balancer.GetRepairAfterMs())*time.Millisecond)
	t.add("activity", balancer.GetActivity())
	return t.flush()
}
