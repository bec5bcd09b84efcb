package ctl

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/strictjson"
	"github.com/shardd/shardd/machine"
)

// readArgument returns arg itself or, if it is "-", standard input byte for byte. It reads no
// further than it takes to see that the input is over the limit.
func readArgument(cmd *cobra.Command, arg, what string, limit int) ([]byte, error) {
	if arg != "-" {
		return []byte(arg), nil
	}
	data, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), int64(limit)+1))
	if err != nil {
		return nil, cannot(err, "read standard input")
	}
	if len(data) > limit {
		return nil, fmt.Errorf("standard input is over the limit of %d bytes for %s; spread the data over several keys", limit, what)
	}
	return data, nil
}

// readJSON is readArgument for an operation's argument. It refuses what is not JSON, or has two meanings.
func readJSON(cmd *cobra.Command, arg string) ([]byte, error) {
	text, err := readArgument(cmd, arg, "an argument", base.MaxValueBytes)
	if err != nil {
		return nil, err
	}
	text = strictjson.TrimMark(text)
	switch err := strictjson.Check(text); {
	case errors.Is(err, strictjson.ErrUnquoted) && arg != "-":
		return nil, cli.Usagef(`the argument cannot be read: %w inside the shell's, as in '"hello"' or '{"item": "tea"}'`, err)
	case err != nil:
		return nil, cli.Usagef("the argument cannot be read: %w", err)
	}
	return text, nil
}

// readMode is the --read flag.
type readMode struct{ *cli.Choice }

func addReadMode(cmd *cobra.Command) readMode {
	mode := readMode{cli.NewChoice("linearizable", "lease", "log", "stale")}
	cmd.Flags().Var(mode, "read", "how fresh a read must be; stale works with no leader")
	cli.CompleteFlag(cmd, "read", mode.Complete)
	return mode
}

func (m readMode) consistency() machine.Consistency {
	return [...]machine.Consistency{machine.Linearizable, machine.Lease, machine.Log, machine.Stale}[m.Index()]
}

func addRaw(cmd *cobra.Command, raw *bool) {
	cmd.Flags().BoolVar(raw, "raw", false, "print the result's bytes alone: no newline after them, and no escapes on a terminal")
}

// onShard makes a RunE of run, for a command whose argument is a shard's ID.
func onShard(run func(cmd *cobra.Command, shard uint64) error) func(*cobra.Command, []string) error {
	return onID("a shard's", "shards", run)
}

// onOperation is onShard for an operation's ID.
func onOperation(run func(cmd *cobra.Command, id uint64) error) func(*cobra.Command, []string) error {
	return onID("an operation's", "ops", run)
}

// onID refuses what is no ID, and names lister, the command that shows them.
func onID(whose, lister string, run func(*cobra.Command, uint64) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		id, err := strconv.ParseUint(strings.TrimSpace(args[0]), 10, 64)
		if err != nil || id == 0 {
			return cli.Usagef("%q is not %s ID, which is a number from 1; 'shardctl %s' lists them", args[0], whose, lister)
		}
		return run(cmd, id)
	}
}
