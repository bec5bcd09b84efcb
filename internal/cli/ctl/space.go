package ctl

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) spaceCommand() *cobra.Command {
	return cli.Group(&cobra.Command{
		Use:        "space",
		SuggestFor: []string{"spaces"},
		Short:      "Create, list and drop spaces",
		Long:       "Create, list and drop spaces. A space is a named set of keys served by one machine.",
	}, g.spaceCreateCommand(), g.spaceListCommand(), g.spaceDropCommand())
}

func (g *globals) spaceCreateCommand() *cobra.Command {
	var (
		req     sharddpb.CreateSpaceRequest
		splitAt cli.List
		how     launch
	)
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a space",
		Long: `Create a space, and return once each of its shards has a leader.

A space keeps its keys in order, in one shard, unless a flag says otherwise. --hash spreads keys
evenly whatever they look like, and gives up their order.`,
		Example: `  shardctl space create settings
  shardctl space create users --split-at h,p
  shardctl space create accounts --machine bank --hash 16 --replicas 5`,
		Args: cli.ArgsFromUse,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch given := cmd.Flags().Changed; {
			case given("hash") && given("split-at"):
				return cli.Usagef("give --hash or --split-at, not both: a hashed space has no order to cut by key")
			case given("hash") && req.GetHash() == 0:
				return cli.Usagef("--hash is the number of shards, and must be 1 or more")
			case given("split-at") && len(splitAt) == 0:
				return cli.Usagef("--split-at needs at least one key")
			case given("replicas") && req.GetReplicas() == 0:
				return cli.Usagef("--replicas must be 1 or more")
			}
			req.Name = args[0]
			for _, key := range splitAt {
				req.SplitAt = append(req.SplitAt, []byte(key))
			}
			return g.run(cmd, how.action(fmt.Sprintf("create space %q", req.GetName()),
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.CreateSpace(ctx, &req)
				}))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&req.Machine, "machine", kvMachine, "the `NAME` of the machine that serves it")
	flags.Uint32Var(&req.Replicas, "replicas", 0, "keep each shard on `N` nodes (default 3, or every node if there are fewer)")
	flags.Uint32Var(&req.Hash, "hash", 0, "spread keys by hash over `N` shards")
	flags.Var(&splitAt, "split-at", "start a shard at each of the keys `K,K`")
	how.addNoWait(cmd)
	cli.CompleteFlag(cmd, "machine", g.completer(machineNames))
	return cmd
}

func (g *globals) spaceDropCommand() *cobra.Command {
	var (
		yes bool
		how launch
	)
	cmd := &cobra.Command{
		Use:               "drop NAME",
		SuggestFor:        []string{"delete", "remove", "rm"},
		Short:             "Delete a space and all its data",
		Example:           "  shardctl space drop scratch --yes",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if !yes {
				return cli.Usagef("dropping space %q deletes all its data for good; add --yes to go ahead", args[0])
			}
			return g.run(cmd, how.action(fmt.Sprintf("drop space %q", args[0]),
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.DropSpace(ctx, args[0])
				}))
		},
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "confirm that the data is to be deleted (required)")
	how.addNoWait(cmd)
	return cmd
}

func (g *globals) spaceListCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "list",
		Short:   "List the spaces",
		Example: "  shardctl space list",
		Args:    cli.ArgsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return g.run(cmd, func(ctx context.Context, s *session) error {
				spaces, err := s.admin.Spaces(ctx)
				if err != nil {
					return cannot(err, "list the spaces")
				}
				return list(s.output, spaces, viewSpace, spaceColumns, noSpaces)
			})
		},
	}
}

const noSpaces = "There are no spaces. 'shardctl space create NAME' makes one."

type spaceView struct {
	ID       uint64 `json:"id"`
	Name     string `json:"name"`
	Machine  string `json:"machine"`
	Hashed   bool   `json:"hashed"`
	Replicas uint32 `json:"replicas"`
	Shards   uint32 `json:"shards"`
	Bytes    uint64 `json:"bytes"`
}

func viewSpace(status *sharddpb.SpaceStatus) spaceView {
	s := status.GetSpace()
	return spaceView{
		ID: s.GetId(), Name: s.GetName(), Machine: s.GetMachine(), Hashed: s.GetHashed(),
		Replicas: status.GetReplicas(), Shards: status.GetShards(), Bytes: status.GetBytes(),
	}
}

const spaceColumns = "NAME MACHINE KIND REPLICAS SHARDS SIZE"

func (v spaceView) cells() []any {
	kind := "range"
	if v.Hashed {
		kind = "hashed"
	}
	return []any{v.Name, v.Machine, kind, v.Replicas, v.Shards, byteSize(v.Bytes)}
}
