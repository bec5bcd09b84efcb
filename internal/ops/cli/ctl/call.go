package ctl

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/machine"
)

func (g *globals) callCommand() *cobra.Command {
	var raw bool
	var idempotencyKey string
	cmd := &cobra.Command{
		Use:   "call SPACE KEY OP [JSON]",
		Short: "Run any machine's command or query, and print its result as JSON",
		Long: `Run any machine's command or query on a key, and print its result as JSON.

The argument is JSON, if the operation takes one. - reads it from standard input. The machine's
own error exits 4. An operation that waits does so until --timeout.`,
		Example: `  shardctl call bank alice deposit 50
  shardctl call bank alice balance --read stale
  shardctl call orders 17 add '{"item": "tea", "count": 2}'
  shardctl call bank alice deposit 50 --idempotency-key order-17   # safe to repeat`,
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	mode := addReadMode(cmd)
	addRaw(cmd, &raw)
	cmd.Flags().StringVar(&idempotencyKey, "idempotency-key", "", "for 24 hours, a command repeated with this `K` gets the first result and does not run")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		space, key, op := args[0], args[1], args[2]
		var argument []byte
		if len(args) > 3 {
			argument, err = readJSON(cmd, args[3])
			if err != nil {
				return err
			}
		}
		opts := []machine.Option{machine.Read(mode.consistency())}
		if cmd.Flags().Changed("idempotency-key") {
			opts = append(opts, machine.IdempotencyKey(idempotencyKey))
			if _, err := calling.OptionsOf(opts); err != nil {
				return cli.Usagef("%w", err)
			}
		}
		return g.run(cmd, func(ctx context.Context, s *session) error {
			result, err := s.client.Space(space).CallJSON(ctx, key, op, argument, opts...)
			if err != nil {
				return s.callFailure(ctx, cannot(err, "run %q on %s", op, keyIn(space, key)), space)
			}
			return s.value(result, raw)
		})
	}
	return cmd
}

// callFailure names the likely cause of an operation that kv lacks: a space made without --machine.
func (s *session) callFailure(ctx context.Context, err error, space string) error {
	if refusedAs(err, refusal.UnknownOperation) {
		if info, infoErr := s.client.Space(space).Info(ctx); infoErr == nil && info.Machine == kvMachine {
			return advise(err, "A space runs kv unless it is made with 'shardctl space create NAME --machine MACHINE'.")
		}
	}
	return err
}
