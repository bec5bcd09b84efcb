package ctl

import (
	"context"
	"errors"
	"iter"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/internal/route"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

// A scan's table is aligned in blocks, so that memory stays flat however many keys there are.
const (
	maxBlockRows  = 1000
	maxBlockBytes = 1 << 20
)

func (g *globals) scanCommand() *cobra.Command {
	var (
		prefix, after, query string
		limit                int
	)
	cmd := &cobra.Command{
		Use:   "scan SPACE [JSON]",
		Short: "List a space's keys in order, with their values or a query's results",
		Long: `List a space's keys in order, with their values if its machine is kv. A hashed space is in the
order of its hashes. A scan reads page by page, so it is not a snapshot of one moment.

To go on where --limit ended a scan, give its last key to --after.

With --query it runs that query on each key, with JSON for its argument. A key for which that fails
is listed with its error, and the command then exits 4.`,
		Example:           "  shardctl scan kv --prefix user/ --limit 10\n  shardctl scan kv --prefix user/ --limit 10 --after user/kim\n  shardctl scan kv -o json > kv.jsonl\n  shardctl scan bank --query balance",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	cmd.Flags().StringVar(&prefix, "prefix", "", "only the keys that start with `P`")
	cmd.Flags().StringVar(&after, "after", "", "start after `KEY`, in the space's own order")
	cmd.Flags().IntVar(&limit, "limit", 0, "stop after `N` keys (default: no limit)")
	cmd.Flags().StringVar(&query, "query", "", "run the query `OP` on each key, and show its result")
	mode := addReadMode(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if limit < 0 {
			return cli.Usagef("--limit must be 1 or more, or 0 for no limit, not %d", limit)
		}
		if limit == 0 {
			limit = math.MaxInt
		}
		if cmd.Flags().Changed("query") {
			request := &sharddpb.ScanRequest{Operation: query, Prefix: []byte(prefix), Read: route.ReadOf(mode.consistency())}
			if cmd.Flags().Changed("after") {
				request.After = append([]byte{}, after...)
			}
			return g.runScanQuery(cmd, args, request, limit)
		} else if len(args) > 1 {
			return cli.Usagef("unexpected argument %q: a prefix goes after --prefix, and only --query OP takes JSON", args[1])
		}
		req := machine.ScanRequest{Keys: machine.Prefix(prefix), Read: mode.consistency()}
		if cmd.Flags().Changed("after") {
			req.After = &after
		}
		return g.runLong(cmd, func(ctx context.Context, s *session) error {
			err := s.scan(ctx, s.client.Space(args[0]), req, limit)
			return cannot(err, "scan space %q", args[0])
		})
	}
	return cmd
}

// scannable is the part of a client.Space that a scan needs.
type scannable interface {
	machine.Scanner
	Info(context.Context) (client.SpaceInfo, error)
}

// pacedScanner reports each page that its scans read.
type pacedScanner struct {
	machine.Scanner
	progress func()
}

func (p pacedScanner) Scan(ctx context.Context, req machine.ScanRequest) iter.Seq2[machine.ScanRow, error] {
	req.Progress = p.progress
	return p.Scanner.Scan(ctx, req)
}

func (s *session) scan(ctx context.Context, space scannable, req machine.ScanRequest, limit int) (err error) {
	// The clock runs only while the cluster is being waited for, not a pager or a slow pipe. It starts
	// again with each page, whether or not that has any rows.
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stalled := time.AfterFunc(s.patience, func() { cancel(timedOut(s.patience)) })
	defer stalled.Stop()

	info, err := space.Info(ctx)
	if err != nil {
		return err
	}
	withValues := info.Machine == kvMachine
	paced := pacedScanner{space, func() { stalled.Reset(s.patience) }}
	req.Machine = info.Machine
	entries, t := bareKeys(ctx, paced, req), newTable(s.stdout, "KEY")
	if withValues {
		opts := []machine.Option{machine.Read(req.Read)}
		if req.After != nil {
			opts = append(opts, machine.After(*req.After))
		}
		entries, t = kv.Scan(ctx, paced, req.Keys, opts...), newTable(s.stdout, "KEY REVISION VALUE")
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
func bareKeys(ctx context.Context, space machine.Scanner, req machine.ScanRequest) iter.Seq2[kv.Entry, error] {
	return func(yield func(kv.Entry, error) bool) {
		for row, err := range space.Scan(ctx, req) {
			if !yield(kv.Entry{Key: row.Key}, err) {
				return
			}
		}
	}
}
