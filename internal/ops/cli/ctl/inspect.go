package ctl

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) inspectCommand() *cobra.Command {
	var request sharddpb.InspectRequest
	cmd := &cobra.Command{
		Use:   "inspect SPACE KEY",
		Short: "Show all that is stored at a key, whatever its machine",
		Long: `Show a key's revision and fields, and its timers, idempotency keys, lock and outbox. It exits 4 if
nothing is stored there.

A large table comes a page at a time, each as it is when it is read. A page that is not the last
says what to give to --after.`,
		Example:           "  shardctl inspect bank alice\n  shardctl inspect orders 17 -o json --limit 100",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	cmd.Flags().StringVar(&request.After, "after", "", "show the page that follows the one which gave this `NEXT`")
	cmd.Flags().Uint32Var(&request.Limit, "limit", 0, "show at most `N` values and rows (default 1000)")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := checkText(args[0], request.GetAfter()); err != nil {
			return err
		}
		request.Space, request.Key = args[0], []byte(args[1])
		return g.run(cmd, func(ctx context.Context, s *session) error {
			found, err := askData(ctx, s, sharddpb.DataClient.Inspect, &request)
			if err != nil {
				return cannot(err, "inspect %s", keyIn(args[0], args[1]))
			}
			v := view.OfInspection(found)
			if v.Revision == 0 && v.Lock == nil && len(v.Timers)+len(v.IdempotencyKeys)+len(v.Outbox) == 0 {
				return cli.Exitf(cli.Declined, "key not found: nothing is stored at %s", keyIn(args[0], args[1]))
			}
			if s.json {
				return view.Write(s.stdout, v)
			}
			return s.inspection(args[1], v)
		})
	}
	return cmd
}

func (o output) inspection(key string, v view.Inspection) error {
	fields := jsontext.Value(bytes.Clone(v.Fields))
	if err := fields.Indent(jsontext.WithIndent("  ")); err != nil {
		return cannot(err, "read the key's fields")
	}
	if err := o.result(nil, "key %s, revision %d", cli.Literal(key), v.Revision); err != nil {
		return err
	}
	if err := o.value(fields, false); err != nil {
		return err
	}
	var lock, outbox [][]any
	if l := v.Lock; l != nil {
		lock = append(lock, []any{l.Transaction, l.Since.Format(time.RFC3339), yesNo(l.Writes)})
	}
	for _, m := range v.Outbox {
		outbox = append(outbox, []any{m.ID, m.State, m.Time.Format(time.RFC3339), cli.Literal(m.To.String()), m.Operation, m.Why})
	}
	err := o.sections(
		section{"TIMER DUE", timeRows(v.Timers)}, section{"IDEMPOTENCY-KEY UNTIL", timeRows(v.IdempotencyKeys)},
		section{"LOCKED-BY SINCE WRITES", lock}, section{"MESSAGE STATE TIME TO OPERATION WHY", outbox},
	)
	if v.Abridged {
		o.note("The key has more idempotency keys or messages than are shown.")
	}
	if v.Next != "" {
		o.note("The key has more fields. For the next page, add --after=%s", v.Next)
	}
	return err
}

func timeRows(times map[string]time.Time) (rows [][]any) {
	for _, name := range slices.Sorted(maps.Keys(times)) {
		rows = append(rows, []any{cli.Literal(name), times[name].Format(time.RFC3339)})
	}
	return rows
}
