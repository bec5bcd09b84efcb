package ctl

import (
	"bytes"
	"context"
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/bulk"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
)

func (g *globals) exportCommand() *cobra.Command {
	var export bulk.Export
	cmd := &cobra.Command{
		Use:   "export SPACE",
		Short: "Print a space's keys as JSON Lines, as they were at one moment",
		Long: `Print a space's keys as JSON Lines of {key, fields}, with their timers, while the cluster serves.
'import' loads them again.

All keys are as they were at one moment, and transactions are whole. Revisions, idempotency keys and
messages are left out: 'backup' keeps those too.`,
		Example:           "  shardctl export users > users.jsonl\n  shardctl export kv --prefix user/ | gzip > users.jsonl.gz",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	cmd.Flags().StringVar(&export.Prefix, "prefix", "", "only the keys that start with `P`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkText(args[0]); err != nil {
			return err
		}
		return g.runLong(cmd, func(ctx context.Context, s *session) error {
			export.Nodes, export.Space = s.client.Ask, args[0]
			var bar *progress
			out := s.stdout
			if s.terminal {
				out = terminalLines{out}
			} else {
				bar = s.startProgress("export")
			}
			export.Progress = func(keys uint64, done, shards int) { bar.set(int64(done), int64(shards), cli.Count(keys, "key")) }
			keys, err := export.To(ctx, out)
			bar.stop()
			if err != nil && keys > 0 {
				return advise(cannot(err, "export space %q", args[0]), "What was printed is not all of it.")
			} else if err != nil {
				return cannot(err, "export space %q", args[0])
			}
			if !s.json {
				s.note("Exported %s.", cli.Count(keys, "key"))
			}
			return nil
		})
	}
	return cmd
}

// terminalLines takes whole JSON Lines, and escapes what a terminal would obey.
type terminalLines struct{ to io.Writer }

func (t terminalLines) Write(lines []byte) (int, error) {
	for line := range bytes.Lines(lines) {
		if err := view.Write(t.to, json.RawMessage(line)); err != nil {
			return 0, err
		}
	}
	return len(lines), nil
}
