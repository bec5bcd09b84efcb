package ctl

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/waiting"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	cursorInterval = time.Second
	// feedStallLimit is how long a feed that is to end waits for its next changes. That is enough for a failover or a restart.
	feedStallLimit = time.Minute
)

func (g *globals) changesCommand() *cobra.Command {
	var (
		request     sharddpb.ChangesRequest
		prefix, key string
	)
	cmd := &cobra.Command{
		Use:   "changes SPACE",
		Short: "Print a space's changes, each once and in order for its key",
		Long: `Print the changes of a space that keeps them, each once and in order for its key.

Without --follow it ends once it has given all that was acknowledged before it began. 'snapshot'
gives each key as it is, and then what follows.

With -o json, a line is a change or a cursor. A cursor comes about once a second while changes flow,
and last. Give one to --from, with the same --prefix or --key, to go on from there.`,
		Example: `  shardctl space set orders --keep-changes 24h
  shardctl changes orders --follow
  shardctl changes orders --key alice --from oldest
  shardctl changes orders --from snapshot --follow -o json`,
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	flags := cmd.Flags()
	flags.StringVar(&prefix, "prefix", "", "only the keys that start with `P`")
	flags.StringVar(&key, "key", "", "only the key `K`")
	flags.StringVar(&request.From, "from", "now", "where to `START`: now, oldest, snapshot, or a cursor")
	flags.BoolVar(&request.Follow, "follow", false, "go on until Ctrl-C or --timeout")
	cli.CompleteFlag(cmd, "from", cli.NewChoice("now", "oldest", "snapshot").Complete)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		request.Prefix, request.From = []byte(prefix), startOf(request.GetFrom())
		switch {
		case flags.Changed("prefix") && flags.Changed("key"):
			return cli.Usagef("give --prefix or --key, not both")
		case request.GetFrom() == "":
			// A script's unset cursor must not pass over all that has happened since it was last run.
			return cli.Usagef("--from is empty: give now, oldest, snapshot or a cursor")
		case flags.Changed("key"):
			request.Key = append([]byte{}, key...)
		}
		if err := checkText(args[0], request.GetFrom()); err != nil {
			return err
		}
		return g.runLong(cmd, func(ctx context.Context, s *session) error {
			err := cannot(s.changes(ctx, args[0], &request), "read the changes of space %q", args[0])
			if refusedAs(err, refusal.ChangesNotKept) || refusedAs(err, refusal.CursorTooOld) || refusedAs(err, refusal.OtherHistory) {
				return cli.Exitf(cli.Declined, "%w", err)
			}
			return err
		})
	}
	return cmd
}

// startOf takes the three words in any letter case, and leaves a cursor's as it is.
func startOf(text string) string {
	text = strings.TrimSpace(text)
	if word := strings.ToLower(text); word == "now" || word == "oldest" || word == "snapshot" {
		return word
	}
	return text
}

func (s *session) changes(ctx context.Context, space string, request *sharddpb.ChangesRequest) (err error) {
	reading, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// The clock runs only while the cluster is being waited for, and not while a slow pipe is.
	stalled := time.AfterFunc(s.patience, func() { cancel(errors.New("the cluster does not answer: see 'shardctl status'")) })
	defer stalled.Stop()
	p := &feedPrinter{output: s.output, out: bufio.NewWriter(s.stdout)}
	var ticker sync.WaitGroup
	ticker.Go(func() {
		for waiting.Sleep(reading, cursorInterval) {
			p.tick()
		}
	})
	defer func() {
		cancel(nil)
		ticker.Wait()
		err = cmp.Or(err, p.end(request))
	}()
	begun := false
	for response, err := range s.client.Space(space).ChangesJSON(reading, request) {
		if err != nil && begun && request.GetFollow() && ctx.Err() != nil {
			break // This is how following ends.
		} else if err != nil {
			return err
		}
		stalled.Stop()
		if err := p.print(response); err != nil {
			return err
		}
		if !begun && request.GetFollow() {
			p.tick() // The first cursor tells a script that no later change will be missed.
		}
		if !request.GetFollow() {
			stalled.Reset(feedStallLimit)
		}
		begun = true
	}
	return nil
}

// feedPrinter prints changes, and the cursors between them. Its methods may be called from any goroutine.
type feedPrinter struct {
	output
	mu sync.Mutex
	// out keeps the error of a write, and gives it for each later one. So no cursor is printed past a change that was not.
	out *bufio.Writer
	// cursor follows all the changes so far, and printed is the last that was printed.
	cursor, printed string
	changes         int
}

func (p *feedPrinter) print(response *sharddpb.ChangesResponse) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, change := range response.GetChanges() {
		if !p.json {
			_, _ = fmt.Fprintln(p.out, cli.Escape(changeInWords(change)))
		} else if err := view.Write(p.out, view.OfChange(change)); err != nil {
			return err
		}
	}
	p.cursor, p.changes = response.GetCursor(), p.changes+len(response.GetChanges())
	return p.out.Flush()
}

func changeInWords(c *sharddpb.Change) string {
	const layout = "2006-01-02T15:04:05.000Z"
	line := fmt.Sprintf("%s  %s  revision %d  %s",
		time.UnixMicro(c.GetTime()).UTC().Format(layout), cli.Literal(string(c.GetKey())), c.GetRevision(), cmp.Or(c.GetOperation(), "(snapshot)"))
	if c.GetDeleted() {
		return line + "  deleted"
	}
	for _, part := range [...][2]string{{"unset", c.GetUnsetJson()}, {"set", c.GetSetJson()}} {
		if part[1] != "" && part[1] != "{}" {
			line += "  " + part[0] + " " + part[1]
		}
	}
	return line
}

// tick prints the cursor, if it has moved.
func (p *feedPrinter) tick() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.json && p.cursor != p.printed {
		_ = view.Write(p.out, view.Cursor{Cursor: p.cursor})
		_ = p.out.Flush()
		p.printed = p.cursor
	}
}

// end prints the last cursor.
func (p *feedPrinter) end(request *sharddpb.ChangesRequest) error {
	p.tick()
	switch {
	case p.json || p.cursor == "":
	case p.changes == 0 && request.GetFrom() == "now" && !request.GetFollow():
		p.note("Add --follow to wait for changes, or --from oldest for earlier ones. To go on from here: --from %s", p.cursor)
	default:
		p.note("To go on from here: --from %s", p.cursor)
	}
	return p.out.Flush()
}
