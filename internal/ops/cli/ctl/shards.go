package ctl

import (
	"cmp"
	"context"
	"math"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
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
