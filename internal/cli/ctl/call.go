package ctl

import (
	"context"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/cli"
)

func (g *globals) callCommand() *cobra.Command {
	var raw bool
	cmd := &cobra.Command{
		Use:   "call SPACE KEY OP [JSON]",
		Short: "Run any machine's command or query, and print its result as JSON",
		Long: `Run any machine's command or query on a key, and print its result as JSON.

The argument is JSON, if the operation takes one. - reads it from standard input. The machine's
own error exits 4.`,
		Example: `  shardctl call bank alice deposit 50
  shardctl call bank alice balance --read stale
  shardctl call orders 17 add '{"item": "tea", "count": 2}'`,
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
	}
	mode := addReadMode(cmd)
	addRaw(cmd, &raw)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		space, key, op := args[0], args[1], args[2]
		var argument []byte
		if len(args) > 3 {
			if argument, err = readArgument(cmd, args[3], "an argument", base.MaxValueBytes); err != nil {
				return err
			}
			if err := json.Unmarshal(argument, new(json.RawMessage)); err != nil {
				return cli.Usagef(`the argument is not JSON: %w; text needs quotes of its own inside the shell's, as in '"hello"'`, err)
			}
		}
		return g.run(cmd, func(ctx context.Context, s *session) error {
			result, err := s.client.Space(space).CallJSON(ctx, key, op, argument, mode.consistency())
			if err != nil {
				return cannot(err, "run %q on %s", op, keyIn(space, key))
			}
			return s.value(result, raw)
		})
	}
	return cmd
}
