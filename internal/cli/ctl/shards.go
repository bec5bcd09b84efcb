package ctl

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/cli"
	"github.com/shardd/shardd/internal/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) shardsCommand() *cobra.Command {
	var key string
	cmd := &cobra.Command{
		Use:   "shards [SPACE]",
		Short: "List shards in key order",
		Long: `List shards in key order.

A shard holds the keys from START up to, but not including, END. A hashed space's bounds are
hashes, in hex. Sizes and rates are estimates, about a second old. HOT-KEY is a key that draws most
of a busy shard's calls, which no split can share out.`,
		Example:           "  shardctl shards\n  shardctl shards users --key alice",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			var req sharddpb.ListShardsRequest
			if len(args) > 0 {
				req.Space = args[0]
			}
			if cmd.Flags().Changed("key") {
				if req.GetSpace() == "" {
					return cli.Usagef("--key needs the key's space: 'shardctl shards SPACE --key KEY'")
				}
				req.Key = []byte(key)
			}
			return g.run(cmd, func(ctx context.Context, s *session) error {
				shards, err := s.admin.Shards(ctx, &req)
				if err != nil {
					return cannot(err, "list the shards")
				}
				return list(s.output, shards, viewShard, shardColumns, noSpaces)
			})
		},
	}
	cmd.Flags().StringVar(&key, "key", "", "show only the shard that holds `KEY`")
	return cmd
}

type shardView view.Shard

func viewShard(s *sharddpb.ShardStatus) shardView { return shardView(view.OfShard(s)) }

const shardColumns = "ID SPACE START END EPOCH LEADER VOTERS LEARNERS SIZE READS/S WRITES/S PINNED HOT-KEY"

func (v shardView) cells() []any {
	hotKey := keyCell(v.HotKey, v.HotKeyBase64)
	if v.HotKey != nil {
		hotKey = cmp.Or(hotKey, `""`)
	}
	return []any{
		v.ID, v.Space, keyCell(v.Start, v.StartBase64), keyCell(v.End, v.EndBase64), v.Epoch, v.Leader, v.Voters, v.Learners,
		byteSize(v.Bytes), int64(math.Round(v.ReadsPerSecond)), int64(math.Round(v.WritesPerSecond)), yesNo(v.Pinned), hotKey,
	}
}

// keyCell shows whichever of a JSON field and its _base64 twin is set.
func keyCell(text *string, raw []byte) string {
	if text != nil {
		raw = []byte(*text)
	}
	return boundCell(raw)
}

// boundCell keeps the key "-" apart from an open bound, which a table shows as a dash.
func boundCell(bound []byte) string {
	switch text := string(bound); text {
	case "":
		return ""
	case "-":
		return strconv.Quote(text)
	default:
		return cli.Literal(text)
	}
}

func (g *globals) replicasCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "replicas SHARD",
		Short:             "Show each replica's role, term and place in the log",
		Long:              "Show each replica's role, term and place in the log, as its own node reports them.\nShard 1 is the controller.",
		Example:           "  shardctl replicas 2",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(shardIDs),
		RunE: func(cmd *cobra.Command, args []string) error {
			shard, err := parseShard(args[0])
			if err != nil {
				return err
			}
			return g.run(cmd, func(ctx context.Context, s *session) error {
				replicas, err := s.admin.Replicas(ctx, shard)
				if err != nil {
					return cannot(err, "list the replicas of shard %d", shard)
				}
				return list(s.output, replicas, viewReplica, replicaColumns, "No replica was found.")
			})
		},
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
		RunE: func(cmd *cobra.Command, args []string) error {
			shard, err := parseShard(args[0])
			if err != nil {
				return err
			}
			if limit < 1 {
				return cli.Usagef("--limit must be 1 or more, not %d", limit)
			}
			return g.run(cmd, func(ctx context.Context, s *session) error {
				log, err := s.admin.Log(ctx, &sharddpb.ReadLogRequest{Shard: shard, Limit: uint32(min(limit, math.MaxInt32))})
				if err != nil {
					return cannot(err, "read the log of shard %d", shard)
				}
				view := func(e *sharddpb.LogEntry) logView {
					return logView{log.GetNode(), e.GetIndex(), e.GetTerm(), e.GetKind(), e.GetCommitted(), e.GetSummary()}
				}
				return list(s.output, log.GetEntries(), view, logColumns, "The log is empty: all its entries are applied and truncated.")
			})
		},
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
