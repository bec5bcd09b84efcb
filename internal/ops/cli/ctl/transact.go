package ctl

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/ops/calllist"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

func (g *globals) transactCommand() *cobra.Command {
	var idempotencyKey string
	cmd := &cobra.Command{
		Use:   "transact JSON",
		Short: "Run a list of calls that commit together or not at all",
		Long: `Run a list of calls in order, on any keys of any keyed spaces, and print their results as JSON.

They commit together or not at all. - reads the list from standard input. A machine's own error
changes nothing, names its call, counting from 0, and exits 4.`,
		Example: `  shardctl transact - <transfer.json
  shardctl transact '[{"space":"bank","key":"alice","op":"deposit","arg":-50},
                      {"space":"bank","key":"bob","op":"deposit","arg":50}]'`,
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	cmd.Flags().StringVar(&idempotencyKey, "idempotency-key", "", "for 24 hours, a list repeated with this `K` gets the first results and does not run")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		text, err := readArgument(cmd, args[0], "a transaction", calllist.MaxBytes)
		if err != nil {
			return err
		}
		calls, err := calllist.Parse(text)
		if errors.Is(err, calllist.ErrNoArray) && args[0] != "-" {
			return cli.Usagef("%w; to read a file, run 'shardctl transact - <FILE'", err)
		} else if err != nil {
			return cli.Usagef("%w", err)
		}
		if !cmd.Flags().Changed("idempotency-key") {
			idempotencyKey = rand.Text() // It lets the list go to another node if the first is lost.
		}
		if _, err := calling.OptionsOf([]machine.Option{machine.IdempotencyKey(idempotencyKey)}); err != nil {
			return cli.Usagef("%w", err)
		}
		return g.run(cmd, func(ctx context.Context, s *session) error {
			response, err := s.client.TransactList(ctx, &sharddpb.TransactRequest{Calls: calls, IdempotencyKey: idempotencyKey})
			if err != nil {
				return cannot(err, "run the transaction")
			}
			if e := response.GetError(); e != nil {
				failed := calls[response.GetIndex()]
				failure := &calling.Failure{Machine: e.GetMachine(), Name: e.GetName(), Message: e.GetMessage(), Panicked: e.GetPanicked()}
				return cannot(failure, "run call %d, %q on %s, so nothing was changed",
					response.GetIndex(), failed.GetOperation(), keyIn(failed.GetSpace(), string(failed.GetKey())))
			}
			return s.value(calllist.Results(response), false)
		})
	}
	return cmd
}
