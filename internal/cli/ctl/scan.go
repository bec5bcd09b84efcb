package ctl

import (
	"context"
	"errors"
	"iter"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/cli"
	"github.com/shardd/shardd/internal/view"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
)

// A scan's table is aligned in blocks, so that memory stays flat however many keys there are.
const (
	maxBlockRows  = 1000
	maxBlockBytes = 1 << 20
)

func (g *globals) scanCommand() *cobra.Command {
	var (
		prefix string
		limit  int
	)
	cmd := &cobra.Command{
		Use:   "scan SPACE",
		Short: "List a space's keys in order, with their values",
		Long: `List a space's keys in order, with their values if its machine is kv. A hashed space is in the
order of its hashes. A scan reads page by page, so it is not a snapshot of one moment.`,
		Example:           "  shardctl scan kv --prefix user/ --limit 10\n  shardctl scan kv -o json > kv.jsonl",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	cmd.Flags().StringVar(&prefix, "prefix", "", "only the keys that start with `P`")
	cmd.Flags().IntVar(&limit, "limit", 0, "stop after `N` keys (default: no limit)")
	mode := addReadMode(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if limit < 0 {
			return cli.Usagef("--limit must be 1 or more, or 0 for no limit, not %d", limit)
		}
		if limit == 0 {
			limit = math.MaxInt
		}
		return g.runLong(cmd, func(ctx context.Context, s *session) error {
			err := s.scan(ctx, s.client.Space(args[0]), machine.Prefix(prefix), mode.consistency(), limit)
			return cannot(err, "scan space %q", args[0])
		})
	}
	return cmd
}

func (s *session) scan(ctx context.Context, space *client.Space, keys machine.Keys, read machine.Consistency, limit int) (err error) {
	// The clock runs only while the cluster is being waited for, not a pager or a slow pipe.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(s.patience, func() { cancel(timedOut(s.patience)) })
	defer stalled.Stop()

	info, err := space.Info(ctx)
	if err != nil {
		return err
	}
	withValues := info.Machine == kvMachine
	entries, t := bareKeys(ctx, space, info.Machine, keys, read), newTable(s.stdout, "KEY")
	if withValues {
		entries, t = kv.Scan(ctx, space, keys, machine.Read(read)), newTable(s.stdout, "KEY REVISION VALUE")
	}
	defer func() { err = errors.Join(err, t.flush()) }()
	rows, blockBytes := 0, 0
	for entry, err := range entries {
		if err != nil {
			return err
		}
		stalled.Stop()
		switch {
		case s.json && withValues:
			err = view.Write(t.out, viewEntry(entry.Key, entry.Value, entry.Revision))
		case s.json:
			err = view.Write(t.out, viewKey(entry.Key))
		case withValues:
			t.add(cli.Literal(entry.Key), entry.Revision, cli.Literal(string(entry.Value)))
		default:
			t.add(cli.Literal(entry.Key))
		}
		rows, blockBytes = rows+1, blockBytes+len(entry.Key)+len(entry.Value)
		if err == nil && (rows%maxBlockRows == 0 || blockBytes >= maxBlockBytes) {
			blockBytes, err = 0, t.flush()
		}
		if err != nil || rows == limit {
			return err
		}
		stalled.Reset(s.patience)
	}
	return nil
}

// bareKeys lists the keys of a machine whose values shardctl cannot read.
func bareKeys(ctx context.Context, space *client.Space, name string, keys machine.Keys, read machine.Consistency) iter.Seq2[kv.Entry, error] {
	return func(yield func(kv.Entry, error) bool) {
		for row, err := range space.Scan(ctx, machine.ScanRequest{Machine: name, Keys: keys, Read: read}) {
			if !yield(kv.Entry{Key: row.Key}, err) {
				return
			}
		}
	}
}
