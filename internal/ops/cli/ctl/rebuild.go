package ctl

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) rebuildCommand() *cobra.Command {
	var from string
	cmd := &cobra.Command{
		Use:   "rebuild SHARD",
		Short: "Replace the state of replicas that have diverged with copies",
		Long: `Replace the state of replicas that have diverged with copies, and wait until that is done.

With no flag, it rebuilds the replicas that are parked because they differ from the majority.
With --from, it keeps that node's replica and discards the state of ALL the others. That is the way
on for a shard in which no majority agrees. Make the machine deterministic first.`,
		Example:           "  shardctl rebuild 4\n  shardctl rebuild 4 --from n1",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(shardIDs),
		RunE: onShard(func(cmd *cobra.Command, shard uint64) error {
			from = strings.TrimSpace(from)
			if from == "" && cmd.Flags().Changed("from") {
				return cli.Usagef("--from needs the name of a node; 'shardctl replicas %d' lists them", shard)
			}
			return g.runLong(cmd, func(ctx context.Context, s *session) error {
				asking, cancel := s.request(ctx)
				defer cancel()
				ordered, err := s.admin.Rebuild(asking, &sharddpb.RebuildRequest{Shard: shard, From: from})
				if err != nil {
					return cannot(err, "rebuild shard %d", shard)
				}
				return s.awaitRebuild(ctx, shard, ordered.GetIndex())
			})
		}),
	}
	cmd.Flags().StringVar(&from, "from", "", "keep the replica on the node of this `NAME`, and rebuild all others")
	cli.CompleteFlag(cmd, "from", g.completer(nodeNames))
	return cmd
}

type rebuildView struct {
	Shard uint64 `json:"shard"`
	Index uint64 `json:"index"`
	// Agreed hold the state that was kept. Absent cannot be reached, or are parked for another reason.
	Agreed []string `json:"agreed"`
	Absent []string `json:"absent"`

	copying, again []string
}

func viewRebuild(shard, index uint64, replicas []*sharddpb.ReplicaStatus) rebuildView {
	v := rebuildView{Shard: shard, Index: index, Agreed: []string{}, Absent: []string{}}
	for _, r := range replicas {
		list := &v.copying
		switch diverged := r.GetDivergence(); {
		case diverged != nil && r.GetApplied() > index && diverged.GetOrigin() != sharddpb.Divergence_ORIGIN_OPERATOR:
			list = &v.again
		case diverged != nil:
		case r.GetApplied() >= index:
			list = &v.Agreed
		case r.GetProblem() != "" || r.GetRole() == "unreachable":
			list = &v.Absent
		}
		*list = append(*list, r.GetNode())
	}
	return v
}

func (s *session) awaitRebuild(ctx context.Context, shard, index uint64) error {
	bar := s.startProgress("rebuild")
	v, err := s.watchRebuild(ctx, bar, shard, index)
	bar.stop()
	switch {
	case err != nil:
		return cli.Exitf(cli.UnknownOutcome, "%w\nThe rebuild goes on: see 'shardctl replicas %d'.", err, shard)
	case len(v.again) > 0:
		return cli.Exitf(cli.UnknownOutcome, "shard %d has diverged again, on %s\nSee 'shardctl replicas %[1]d', and make the machine deterministic first.",
			shard, strings.Join(v.again, ", "))
	case len(v.Absent) > 0:
		s.note("Not waiting for %s: see 'shardctl replicas %d'. The rebuild goes on there once it can.", strings.Join(v.Absent, ", "), shard)
	}
	return s.result(v, "Shard %d has the same state on %s.", shard, strings.Join(v.Agreed, ", "))
}

func (s *session) watchRebuild(ctx context.Context, bar *progress, shard, index uint64) (rebuildView, error) {
	for {
		asking, cancel := s.request(ctx)
		replicas, err := s.admin.Replicas(asking, shard)
		cancel()
		v := viewRebuild(shard, index, replicas)
		if err != nil || len(v.copying) == 0 && len(v.Agreed) > 0 || len(v.again) > 0 {
			return v, cannot(err, "list the replicas of shard %d", shard)
		}
		waiting := "waiting for " + strings.Join(slices.Concat(v.copying, v.Absent), ", ")
		bar.set(int64(len(v.Agreed)), int64(len(replicas)), waiting)
		if !pause(ctx) {
			return v, fmt.Errorf("%s, %s", whyEnded(ctx), waiting)
		}
	}
}
