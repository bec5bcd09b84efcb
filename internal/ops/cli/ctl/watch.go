package ctl

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/machine/kv"
)

func (g *globals) watchCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "watch SPACE KEY",
		Short: "Print a key's value, and again whenever it changes",
		Long: `Print a key's value, and again whenever it changes, until Ctrl-C or --timeout. Changes in quick
succession may show as the last of them. A key that does not exist is at revision 0.

While it cannot reach the key's leader it keeps trying. It says so on standard error, and again when
it is back in touch.`,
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
	shown, touch := false, contact{output: s.output}
	for entry, err := range s.store(space).Watch(calling.WithWaitReport(watching, touch.report), key) {
		if err != nil && shown && ctx.Err() != nil {
			break // This is how a watch ends.
		}
		if err != nil {
			return s.kvFailure(watching, err, "watch", space, key)
		}
		unanswered.Stop()
		touch.report(nil)
		if err := s.showState(entry); err != nil {
			return err
		}
		shown = true
	}
	return nil
}

// outOfTouchAfter is how long a watch may be held up before it says so. A failover takes less.
const outOfTouchAfter = 2 * time.Second

// contact tells the user when a watch's silence no longer means that the key is unchanged.
type contact struct {
	output
	// since is when the watch was first held up, or zero.
	since time.Time
	told  bool
}

func (c *contact) report(obstacle error) {
	switch {
	case obstacle == nil:
		if c.told {
			c.note("Back in touch with the cluster.")
		}
		c.since, c.told = time.Time{}, false
	case c.since.IsZero():
		c.since = time.Now()
	case !c.told && time.Since(c.since) >= outOfTouchAfter:
		c.note("Out of touch with the cluster, so the key may have changed. Still trying: %v", obstacle)
		c.told = true
	}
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
