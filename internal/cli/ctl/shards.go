package ctl

import (
	"cmp"
	"context"
	"encoding/hex"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/cli"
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

type shardView struct {
	ID              uint64   `json:"id"`
	Space           string   `json:"space"`
	Start           *string  `json:"start,omitempty"`
	StartBase64     []byte   `json:"start_base64,omitempty"`
	End             *string  `json:"end,omitempty"`
	EndBase64       []byte   `json:"end_base64,omitempty"`
	Epoch           uint64   `json:"epoch"`
	Leader          string   `json:"leader"`
	Voters          []string `json:"voters"`
	Learners        []string `json:"learners"`
	Term            uint64   `json:"term"`
	Commit          uint64   `json:"commit"`
	Bytes           uint64   `json:"bytes"`
	ReadsPerSecond  float64  `json:"reads_per_second"`
	WritesPerSecond float64  `json:"writes_per_second"`
	Pinned          bool     `json:"pinned"`
	HotKey          *string  `json:"hot_key,omitempty"`
	HotKeyBase64    []byte   `json:"hot_key_base64,omitempty"`

	start, end []byte
	hotKey     string
}

func viewShard(s *sharddpb.ShardStatus) shardView {
	v := shardView{
		ID: s.GetId(), Space: s.GetSpace().GetName(), Epoch: s.GetEpoch(), Leader: s.GetLeader(),
		Voters: neverNull(s.GetVoters()), Learners: neverNull(s.GetLearners()),
		Term: s.GetTerm(), Commit: s.GetCommit(), Bytes: s.GetBytes(), Pinned: s.GetPinned(),
		ReadsPerSecond: s.GetReadsPerSecond(), WritesPerSecond: s.GetWritesPerSecond(),
		start: s.GetStart(), end: s.GetEnd(),
	}
	if s.GetSpace().GetHashed() {
		v.start, v.end = hex.AppendEncode(nil, v.start), hex.AppendEncode(nil, v.end)
	}
	v.Start, v.StartBase64 = textOrBase64(v.start)
	v.End, v.EndBase64 = textOrBase64(v.end)
	if s.HotKey != nil {
		v.HotKey, v.HotKeyBase64 = textOrBase64(s.GetHotKey())
		v.hotKey = cmp.Or(boundCell(s.GetHotKey()), `""`)
	}
	return v
}

const shardColumns = "ID SPACE START END EPOCH LEADER VOTERS LEARNERS SIZE READS/S WRITES/S PINNED HOT-KEY"

func (v shardView) cells() []any {
	return []any{
		v.ID, v.Space, boundCell(v.start), boundCell(v.end), v.Epoch, v.Leader, v.Voters, v.Learners,
		byteSize(v.Bytes), int64(math.Round(v.ReadsPerSecond)), int64(math.Round(v.WritesPerSecond)), yesNo(v.Pinned), v.hotKey,
	}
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

type replicaView struct {
	Node    string `json:"node"`
	Replica uint64 `json:"replica"`
	Role    string `json:"role"`
	Term    uint64 `json:"term"`
	First   uint64 `json:"first"`
	Last    uint64 `json:"last"`
	Commit  uint64 `json:"commit"`
	Applied uint64 `json:"applied"`
	Problem string `json:"problem"`
}

func viewReplica(r *sharddpb.ReplicaStatus) replicaView {
	return replicaView{
		Node: r.GetNode(), Replica: r.GetReplica(), Role: r.GetRole(), Term: r.GetTerm(), First: r.GetFirst(),
		Last: r.GetLast(), Commit: r.GetCommit(), Applied: r.GetApplied(), Problem: r.GetProblem(),
	}
}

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
				log, err := s.admin.Log(ctx, shard, min(limit, math.MaxInt32))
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
