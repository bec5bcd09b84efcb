package cli

import (
	"io"
	"testing"

	"github.com/spf13/cobra"
)

func TestAnIntegerWithZerosInFrontIsDecimal(t *testing.T) {
	for text, want := range map[string]int64{"010": 10, "09": 9, "-010": -10, "0": 0, "000": 0, "100": 100, " 0_10 ": 10} {
		var inFlag, inVariable int64
		root := &cobra.Command{Use: "root"}
		root.PersistentFlags().Int64Var(&inVariable, "inherited", 0, "")
		BindEnvironment(root.PersistentFlags(), "TEST")
		child := &cobra.Command{Use: "child", Run: func(*cobra.Command, []string) {}}
		child.Flags().Int64Var(&inFlag, "own", 0, "")
		root.AddCommand(child)
		root.SetErr(io.Discard)
		t.Setenv("TEST_INHERITED", text)
		if code := Execute(root, []string{"child", "--own", text}); code != Done || inFlag != want || inVariable != want {
			t.Errorf("%q is %d in a flag and %d in a variable, with exit code %d; want %d", text, inFlag, inVariable, code, want)
		}
	}
}
