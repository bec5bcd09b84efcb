package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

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
	return fmt.Errorf("unknown command %q; %s", args[0], suggestCommand(cmd, args[0]))
}

// ArgsFromUse checks the number of arguments against the command's Use line, where those that may
// be left out are in brackets.
func ArgsFromUse(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	usage := strings.Join(append([]string{cmd.CommandPath()}, names...), " ")
	switch {
	case len(args) > len(names):
		usage += flagForms(cmd)
		return fmt.Errorf("unexpected argument %q: the form is '%s', with quotes around anything that has spaces", args[len(names)], usage)
	case len(args) < len(names) && !strings.HasPrefix(names[len(args)], "["):
		return fmt.Errorf("%s is missing: the form is '%s'", names[len(args)], usage)
	}
	return nil
}

// flagForms returns cmd's own flags as they are typed, such as " [--at KEY] [--dry-run]". An argument
// too many is often one that needed its flag.
func flagForms(cmd *cobra.Command) (forms string) {
	cmd.LocalNonPersistentFlags().VisitAll(func(flag *pflag.Flag) {
		if value, _ := pflag.UnquoteUsage(flag); flag.Name != "help" {
			forms += " [" + strings.TrimSpace("--"+flag.Name+" "+value) + "]"
		}
	})
	return forms
}
