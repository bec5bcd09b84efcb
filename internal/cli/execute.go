package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// Execute runs the command that args name, prints its error if it has one, and returns its exit code.
func Execute(root *cobra.Command, args []string) ExitCode {
	root.SilenceErrors, root.SilenceUsage = true, true
	// Cobra's own errors have no type, but all of them come before this hook runs.
	parsed := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Name() == cobra.ShellCompRequestCmd {
			return nil // The flags are parsed later, and a completion reads the variables then.
		}
		err := ApplyEnvironment(cmd.Flags())
		parsed = err == nil
		return err
	}
	root.SetArgs(protectNegatives(root, args))
	cmd, err := root.ExecuteC()
	if err == nil {
		return Done
	}
	code, _ := CodeOf(err)
	if !parsed {
		code = WrongUsage
	}
	root.PrintErr(root.Name(), ": ")
	for line := range strings.Lines(err.Error()) {
		root.PrintErrln(Escape(strings.TrimSuffix(line, "\n")))
	}
	if code == WrongUsage {
		root.PrintErrf("Run '%s --help' for usage and examples.\n", cmd.CommandPath())
	}
	return code
}

// Group makes cmd a command that only holds others. Left to cobra, a mistyped subcommand below the
// root would print the help and exit 0.
func Group(cmd *cobra.Command, children ...*cobra.Command) *cobra.Command {
	cmd.AddCommand(children...)
	cmd.Args = NoSubcommand
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cmd.PrintErrln(cmd.UsageString())
		return Usagef("a command is needed")
	}
	return cmd
}

// NoSubcommand refuses any argument as a mistyped subcommand.
func NoSubcommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	cmd.SuggestionsMinimumDistance = 2
	if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
		return fmt.Errorf("unknown command %q; did you mean %s?", args[0], strings.Join(near, " or "))
	}
	return fmt.Errorf("unknown command %q", args[0])
}

// ArgsFromUse checks the number of arguments against the command's Use line, where those that may
// be left out are in brackets.
func ArgsFromUse(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	usage := strings.Join(append([]string{cmd.CommandPath()}, names...), " ")
	switch {
	case len(args) > len(names):
		return fmt.Errorf("unexpected argument %q: the form is '%s', with quotes around anything that has spaces", args[len(names)], usage)
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing: the form is '%s'", names[len(args)], usage)
	}
	return nil
}

// Interruptible returns a context that Ctrl-C, SIGTERM or one of the other signals ends. A second
// signal kills the process, in case stopping hangs.
func Interruptible(parent context.Context, others ...os.Signal) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, append(others, os.Interrupt, syscall.SIGTERM)...)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
