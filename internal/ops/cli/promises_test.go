package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shardd/shardd/internal/ops/cli/ctl"
	"github.com/shardd/shardd/internal/ops/cli/daemon"
)

func TestCommandsAndFlagsAreAsRecorded(t *testing.T) {
	roots := map[string]*cobra.Command{"shardd": daemon.Command("shardd", nil), "shardctl": ctl.Command()}
	datadriven.RunTest(t, "testdata/commands", func(_ *testing.T, d *datadriven.TestData) string {
		return describe(roots[d.Cmd])
	})
}

// describe lists cmd and those below it, with each flag's type, default and variable.
func describe(cmd *cobra.Command) string {
	lines := []string{strings.TrimSuffix(cmd.UseLine(), " [flags]")}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		line := fmt.Sprintf("  --%s %s %q", flag.Name, flag.Value.Type(), flag.DefValue)
		if flag.Shorthand != "" {
			line += " -" + flag.Shorthand
		}
		for _, variable := range flag.Annotations["variable"] {
			line += " $" + variable
		}
		lines = append(lines, line)
	})
	for _, child := range cmd.Commands() {
		lines = append(lines, describe(child))
	}
	return strings.Join(lines, "\n")
}
