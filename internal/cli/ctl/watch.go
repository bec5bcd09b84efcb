package ctl

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/cli"
	"github.com/shardd/shardd/machine/kv"
)

func (g *globals) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "watch SPACE KEY",
		Short: "Print a key's value, and again whenever it changes",
		Long: `Print a key's value, and again whenever it changes, until Ctrl-C or --timeout. Changes in quick
succession may show as the last of them. A key that does not exist is at revision 0.`,
		Example:           "  shardctl watch kv greeting\n  shardctl watch kv greeting -o json --timeout 1m",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			return g.runLong(cmd, func(ctx context.Context, s *session) error { return s.watch(ctx, args[0], args[1]) })
		},
	}
}

func (s *session) watch(ctx context.Context, space, key string) error {
	watching, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	unanswered := time.AfterFunc(s.patience, func() { cancel(timedOut(s.patience)) })
	defer unanswered.Stop()
	shown := false
	for entry, err := range s.store(space).Watch(watching, key) {
		if err != nil && shown && ctx.Err() != nil {
			break // This is how a watch ends.
		}
		if err != nil {
			return s.kvFailure(watching, err, "watch", space, key)
		}
		unanswered.Stop()
		if err := s.showState(entry); err != nil {
			return err
		}
		shown = true
	}
	return nil
}

// absenceView is a key that does not exist. It shows the revision of zero that entryView leaves out.
type absenceView struct {
	entryView
	Revision uint64 `json:"revision"`
}

func (s *session) showState(entry kv.Entry) error {
	if entry.Revision == 0 {
		return s.result(absenceView{entryView: viewKey(entry.Key)}, "no such key")
	}
	return s.result(viewEntry(entry.Key, entry.Value, entry.Revision), "revision %d: %s", entry.Revision, cli.Literal(string(entry.Value)))
}
