package ctl

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) messagesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "messages [SPACE]",
		Short: "List the messages between keys that are overdue or have failed",
		Long: `List the messages between keys that are overdue or have failed, or those from or to one space.

An overdue message is still being tried, and holds up the later ones between the same two keys. A
failed one waits until it is retried or discarded.`,
		Example:           "  shardctl messages\n  shardctl messages retry 2.hqbm3k1x0a.YWxpY2U",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			space, err := chosenSpace(append([]string{""}, args...))
			if err != nil {
				return err
			}
			return g.run(cmd, func(ctx context.Context, s *session) error {
				listed, err := s.admin.Messages(ctx, space)
				if err != nil {
					return cannot(err, "list the messages")
				}
				if listed.GetMore() {
					defer s.note("There are more than these: 'shardctl status' counts them.")
				}
				return list(s.output, listed.GetMessages(), viewMessage, "ID STATE FROM TO OPERATION SINCE WHY", "No message is overdue or has failed.")
			})
		},
	}
	cmd.AddCommand(
		g.settleCommand("retry", "Send a failed message again, or try an overdue one now", "sent again"),
		g.settleCommand("discard", "Delete a message; one that is overdue and already on its way may still run", "discarded"))
	return cmd
}

func (g *globals) settleCommand(verb, short, done string) *cobra.Command {
	var to string
	cmd := &cobra.Command{
		Use:               verb + " ID",
		Short:             short,
		Example:           "  shardctl messages " + verb + " 2.hqbm3k1x0a.YWxpY2U",
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request := &sharddpb.SettleMessageRequest{Id: strings.ToValidUTF8(strings.TrimSpace(args[0]), "?"), Discard: verb == "discard"}
			request.ToSpace = strings.ToValidUTF8(strings.TrimSpace(to), "?")
			return g.run(cmd, func(ctx context.Context, s *session) error {
				if err := s.admin.SettleMessage(ctx, request); err != nil {
					return cannot(err, "%s the message", verb)
				}
				return s.result(settledView{request.GetId(), request.GetDiscard()}, "The message has been %s.", done)
			})
		},
	}
	if verb == "retry" {
		cmd.Flags().StringVar(&to, "to", "", "the `space` that is to get a message whose own was dropped, or was not restored with it")
	}
	return cmd
}

type settledView struct {
	ID        string `json:"id"`
	Discarded bool   `json:"discarded"`
}

type messageView view.Message

func viewMessage(m *sharddpb.StuckMessage) messageView { return messageView(view.OfMessage(m)) }

func (v messageView) cells() []any {
	return []any{v.ID, v.State, v.From.String(), v.To.String(), v.Operation, v.Since.Format(time.RFC3339), v.Why}
}
