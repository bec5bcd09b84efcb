package cli

import (
	"strings"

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
	readDecimals(root)
	root.SetFlagErrorFunc(explainFlag)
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
		if listWasCut(args) {
			root.PrintErrln("A space ends a list: leave it out after the comma, or put quotes around the list.")
		}
		root.PrintErrf("Run '%s --help' for usage and examples.\n", cmd.CommandPath())
	}
	return code
}
