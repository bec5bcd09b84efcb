package ctl

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
)

// mayChange reports whether a command line may change anything. A command that is not named here is
// taken to, so that forgetting one cannot make an exit code deny a change.
func mayChange(cmd *cobra.Command, args []string) bool {
	isSet := func(flag string) bool {
		set, _ := cmd.Flags().GetBool(flag) // The command may have no such flag.
		return set
	}
	switch strings.TrimPrefix(cmd.CommandPath(), cmd.Root().Name()+" ") {
	case "get", "scan", "watch", "status", "nodes", "space list", "machines", "ops", "verify", "backup verify",
		"shards", "replicas", "log", "version", "barred", "describe", "inspect", "export", "changes":
		return false
	case "balancer":
		return len(args) > 0 || cmd.Flags().Changed("repair-after")
	case "recover":
		return isSet("yes")
	default:
		return !isSet("dry-run")
	}
}

// ownUpToChanges keeps cmd, and every command below it, from saying that nothing was changed when
// it has only failed to print its result.
func ownUpToChanges(cmd *cobra.Command) {
	for _, child := range cmd.Commands() {
		ownUpToChanges(child)
	}
	run := cmd.RunE
	if run == nil {
		return
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !mayChange(cmd, args) {
			return run(cmd, args)
		}
		// A pipe with no reader then gives an error, where it would kill the process without a word.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		err := run(cmd, args)
		if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Op == "write" && failed.Path == os.Stdout.Name() {
			return cli.Exitf(cli.UnknownOutcome, "the command was carried out, but its result cannot be printed: %w\nRepeating it may make its change twice.", err)
		}
		return err
	}
}
