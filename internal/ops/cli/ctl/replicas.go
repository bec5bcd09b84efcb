package ctl

import (
	"context"
	"math"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) replicasCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "replicas SHARD",
		Short:             "Show each replica's role, term and place in the log",
		Long:              "Show each replica's role, term and place in the log, as its own node reports them.\nShard 1 is the controller.",
		Example:           "  shardctl replicas 2",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(shardIDs),
		RunE: onShard(func(cmd *cobra.Command, shard uint64) error {
			return g.run(cmd, func(ctx context.Context, s *session) error {
				replicas, err := s.admin.Replicas(ctx, shard)
				if err != nil {
					return cannot(err, "list the replicas of shard %d", shard)
				}
				return list(s.output, replicas, viewReplica, replicaColumns, "No replica was found.")
			})
		}),
	}
}

type replicaView view.Replica

func viewReplica(r *sharddpb.ReplicaStatus) replicaView { return replicaView(view.OfReplica(r)) }

const replicaColumns = "NODE REPLICA ROLE TERM FIRST LAST COMMIT APPLIED PROBLEM"

func (v replicaView) cells() []any {
	return []any{v.Node, v.Replica, v.Role, v.Term, v.First, v.Last, v.Commit, v.Applied, v.Problem}
}

func (g *globals) logCommand() *cobra.Command {
	var limit int
	cmd := &cobra.Command{
		Use:               "log SHARD",
		Short:             "Show a shard's latest Raft entries, decoded",
		Long:              "Show a shard's latest Raft entries, decoded. They are the leader's, unless --node names another\nreplica. Shard 1 is the controller.",
		Example:           "  shardctl log 2\n  shardctl log 2 --node n3 --limit 5",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(shardIDs),
		RunE: onShard(func(cmd *cobra.Command, shard uint64) error {
			if limit < 1 {
				return cli.Usagef("--limit must be 1 or more, not %d", limit)
			}
			return g.run(cmd, func(ctx context.Context, s *session) error {
				log, err := s.admin.Log(ctx, &sharddpb.ReadLogRequest{Shard: shard, Limit: uint32(min(limit, math.MaxInt32))})
				if err != nil {
					return cannot(err, "read the log of shard %d", shard)
				}
				of := func(e *sharddpb.LogEntry) logView {
					return logView{log.GetNode(), e.GetIndex(), e.GetTerm(), e.GetKind(), e.GetCommitted(), e.GetSummary()}
				}
				return list(s.output, log.GetEntries(), of, logColumns, "The log is empty: all its entries are applied and truncated.")
			})
		}),
	}
	cmd.Flags().IntVar(&limit, "limit", 20, "show the last `N` entries")
	return cmd
}

type logView struct {
	Node      string `json:"node"`
	Index     uint64 `json:"index"`
	Term      uint64 `json:"term"`
	Kind      string `json:"kind"`
	Committed bool   `json:"committed"`
	Summary   string `json:"summary"`
}

const logColumns = "INDEX TERM KIND COMMITTED SUMMARY"

func (v logView) cells() []any { return []any{v.Index, v.Term, v.Kind, yesNo(v.Committed), v.Summary} }
