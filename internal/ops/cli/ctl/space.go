package ctl

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) spaceCommand() *cobra.Command {
	return cli.Group(&cobra.Command{
		Use:   "space",
		Short: "Create, list, change and drop spaces",
		Long:  "Create, list, change and drop spaces. A space is a named set of keys served by one machine.",
	}, g.spaceCreateCommand(), g.spaceListCommand(), g.spaceSetCommand(), g.spaceDropCommand())
}

func (g *globals) spaceCreateCommand() *cobra.Command {
	var (
		req     sharddpb.CreateSpaceRequest
		splitAt cli.List
		keep    retention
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
			req.Name, req.KeepChangesMs = args[0], keep.milliseconds()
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
	flags.Uint32Var(&req.Replicas, "replicas", 0, "keep each shard on `N` nodes (default 3; with fewer nodes, it grows as they join)")
	flags.Uint32Var(&req.Hash, "hash", 0, "spread keys by hash over `N` shards")
	flags.Var(&splitAt, "split-at", "start a shard at each of the keys `K,K`")
	flags.Var(&keep, "keep-changes", "keep its changes for this long, from 1s to 30d, for 'changes' to read (default: off)")
	how.addNoWait(cmd)
	cli.CompleteFlag(cmd, "machine", g.completer(machineNames))
	return cmd
}

func (g *globals) spaceSetCommand() *cobra.Command {
	var (
		replicas               uint32
		splitBytes, mergeBytes cli.Size
		splitRate              uint64
		keep                   retention
		yes                    bool
	)
	cmd := &cobra.Command{
		Use:   "set NAME",
		Short: "Change a space's replicas, its splits and merges, or how long it keeps changes",
		Long: `Change a space's number of replicas, when its shards split and merge, or how long it keeps changes.

What is not given stays as it is. The command returns once the settings are recorded, and the
balancer then works towards them. Lowering --replicas to 1 or 2 needs --yes, since so few cannot
serve through the loss of a node. With --keep-changes it returns once every shard has that setting.`,
		Example: `  shardctl space set users --replicas 5 && shardctl status --wait --full --timeout 10m
  shardctl space set users --split-bytes 1GiB --merge-bytes 128MiB
  shardctl space set orders --keep-changes 24h`,
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			req := &sharddpb.SetSpaceRequest{
				Name:          args[0],
				Replicas:      ifGiven(cmd, "replicas", replicas),
				SplitBytes:    ifGiven(cmd, "split-bytes", splitBytes.Bytes),
				MergeBytes:    ifGiven(cmd, "merge-bytes", mergeBytes.Bytes),
				SplitRate:     ifGiven(cmd, "split-rate", splitRate),
				KeepChangesMs: ifGiven(cmd, "keep-changes", keep.milliseconds()),
				Confirm:       yes,
			}
			switch {
			case req.Replicas == nil && cmp.Or(req.SplitBytes, req.MergeBytes, req.SplitRate, req.KeepChangesMs) == nil:
				return cli.Usagef("say what to change: --replicas, --split-bytes, --merge-bytes, --split-rate or --keep-changes")
			case req.Replicas != nil && replicas == 0:
				return cli.Usagef("--replicas must be 1 or more")
			case req.SplitBytes != nil && splitBytes.Bytes == 0:
				return cli.Usagef("--split-bytes must be above zero; give a large size to put splits off")
			case splitRate > math.MaxUint32:
				return cli.Usagef("--split-rate is at most %d; 0 turns splits by load off", uint64(math.MaxUint32))
			}
			return g.run(cmd, new(launch).action(fmt.Sprintf("change space %q", req.GetName()),
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.SetSpace(ctx, req)
				}))
		},
	}
	flags := cmd.Flags()
	flags.Uint32Var(&replicas, "replicas", 0, "keep each shard on `N` nodes")
	flags.Var(&splitBytes, "split-bytes", "split a shard that grows past this size (256MiB in a new space)")
	flags.Var(&mergeBytes, "merge-bytes", "merge cold neighbours that are under this size together, or never if 0 (32MiB in a new space)")
	flags.Uint64Var(&splitRate, "split-rate", 0, "split a shard that stays above `N` calls a second, or never if 0 (50000 in a new space)")
	flags.Var(&keep, "keep-changes", "keep its changes for this long, from 1s to 30d; 0 or off deletes them")
	flags.BoolVar(&yes, "yes", false, "confirm that replicas are to be deleted, leaving fewer than three")
	return cmd
}

// ifGiven returns a flag's value, or nil if the flag was left out.
func ifGiven[T any](cmd *cobra.Command, flag string, value T) *T {
	if cmd.Flags().Changed(flag) {
		return &value
	}
	return nil
}

func (g *globals) spaceDropCommand() *cobra.Command {
	var (
		yes, force bool
		how        launch
	)
	cmd := &cobra.Command{
		Use:        "drop NAME",
		SuggestFor: []string{"delete", "remove", "rm"},
		Short:      "Delete a space and all its data",
		Long: `Delete a space and all its data.

Nodes that are cut off do not hear of the drop, and may go on taking writes. So the name cannot be
used again until each shard has closed on so many of its nodes that the rest are no majority.
--force drops nothing: it frees the name that an earlier drop left held. Use it only if the silent
nodes are stopped for good: what they acknowledge is not in the next space of that name.`,
		Example:           "  shardctl space drop scratch --yes",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			goal, risk := "drop space %q", "dropping space %q deletes all its data for good"
			if force {
				goal, risk = "free the name %q", "freeing the name %q loses any writes that its silent nodes still take"
			}
			if !yes {
				return cli.Usagef(risk+"; add --yes to go ahead", args[0])
			}
			return g.run(cmd, how.action(fmt.Sprintf(goal, args[0]),
				func(ctx context.Context, admin *client.Admin) (*sharddpb.Operation, error) {
					return admin.DropSpace(ctx, &sharddpb.DropSpaceRequest{Name: args[0], Force: force})
				}))
		},
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "confirm that the data is to be deleted (required)")
	cmd.Flags().BoolVar(&force, "force", false, "drop nothing, and free the name that a dropped space still holds")
	how.addNoWait(cmd)
	return cmd
}

func (g *globals) spaceListCommand() *cobra.Command {
	return &cobra.Command{
		Use:        "list",
		SuggestFor: []string{"ls"},
		Short:      "List the spaces",
		Example:    "  shardctl space list",
		Args:       cli.ArgsFromUse,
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
	ID         uint64 `json:"id"`
	Name       string `json:"name"`
	Machine    string `json:"machine"`
	Hashed     bool   `json:"hashed"`
	Replicas   uint32 `json:"replicas"`
	Shards     uint32 `json:"shards"`
	Bytes      uint64 `json:"bytes"`
	SplitBytes uint64 `json:"split_bytes"`
	MergeBytes uint64 `json:"merge_bytes"`
	SplitRate  uint64 `json:"split_rate"`
	// KeepChangesMs is zero unless the space keeps its changes.
	KeepChangesMs uint64 `json:"keep_changes_ms"`
	ChangeBytes   uint64 `json:"change_bytes"`
}

func viewSpace(status *sharddpb.SpaceStatus) spaceView {
	s := status.GetSpace()
	return spaceView{
		ID: s.GetId(), Name: s.GetName(), Machine: s.GetMachine(), Hashed: s.GetHashed(),
		Replicas: status.GetReplicas(), Shards: status.GetShards(), Bytes: status.GetBytes(),
		SplitBytes: status.GetSplitBytes(), MergeBytes: status.GetMergeBytes(), SplitRate: status.GetSplitRate(),
		KeepChangesMs: status.GetKeepChangesMs(), ChangeBytes: status.GetChangeBytes(),
	}
}

const spaceColumns = "NAME MACHINE KIND REPLICAS SHARDS SIZE SPLIT-BYTES MERGE-BYTES SPLIT-RATE KEEP-CHANGES"

func (v spaceView) cells() []any {
	kind := "range"
	if v.Hashed {
		kind = "hashed"
	}
	return []any{
		v.Name, v.Machine, kind, v.Replicas, v.Shards, byteSize(v.Bytes), byteSize(v.SplitBytes), byteSize(v.MergeBytes), v.SplitRate,
		retention(time.Duration(v.KeepChangesMs) * time.Millisecond),
	}
}
