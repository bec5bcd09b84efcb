package ctl

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) barredCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "barred",
		Short: "List the calls that are barred because they crashed or hung a node",
		Long: `List the calls that are barred because they crashed or hung a node.

A barred command or query fails as not applied, and a barred timer waits. A bar does not hold on a
node that runs another build, so mending the handler and restarting the nodes lifts it.`,
		Example: "  shardctl barred\n  shardctl barred lift 3",
		Args:    cli.NoSubcommand,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return g.run(cmd, func(ctx context.Context, s *session) error {
				bars, err := s.admin.Bars(ctx)
				if err != nil {
					return cannot(err, "list the barred calls")
				}
				return list(s.output, bars, viewBar, barColumns, "No call is barred.")
			})
		},
	}
	cmd.AddCommand(&cobra.Command{
		Use:               "lift ID",
		Short:             "Let a barred call run again, which may harm a node again",
		Example:           "  shardctl barred lift 3",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(barIDs),
		RunE: onID("a bar's", "barred", func(cmd *cobra.Command, id uint64) error {
			return g.run(cmd, new(launch).action(fmt.Sprintf("lift bar %d", id),
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.LiftBar(ctx, &sharddpb.LiftBarRequest{Id: id})
				}))
		}),
	})
	cli.Advise(cmd, "'shardctl barred' alone lists the barred calls", "list", "ls")
	return cmd
}

func barIDs(ctx context.Context, admin *client.Admin) (words []string) {
	bars, _ := admin.Bars(ctx)
	for _, b := range bars {
		if b.GetId() != 0 {
			words = append(words, fmt.Sprintf("%d\t%s", b.GetId(), cli.Escape(b.GetOperation()+" in "+b.GetSpace())))
		}
	}
	return words
}

type barView view.Bar

func viewBar(b *sharddpb.Bar) barView { return barView(view.OfBar(b)) }

const barColumns = "ID SPACE OPERATION KEY NODE CAUSE UNTIL EFFECT"

func (v barView) cells() []any {
	id, key, until, effect := "", string(v.KeyBase64), "lifted", "calls fail"
	if v.ID != 0 {
		id = fmt.Sprint(v.ID)
	}
	if v.Key != nil {
		key = *v.Key
	}
	if !v.Until.IsZero() {
		until = v.Until.Format(time.RFC3339)
	}
	switch {
	case v.Entry != 0:
		effect = fmt.Sprintf("shard %d is parked before entry %d", v.Shard, v.Entry)
	case v.Timer && v.EveryKey:
		effect = "the timer waits on every key"
	case v.Timer:
		effect = "the timer waits"
	case v.EveryKey:
		effect = "calls fail on every key"
	}
	return []any{id, v.Space, v.Operation, key, v.Node, v.Cause, until, effect}
}
