package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// protectNegatives rewrites a command line so that an argument such as -5 is not taken for a flag:
// it and the later arguments go behind a "--", and the later flags before it.
func protectNegatives(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || cmd == root {
		return args
	}
	var front, back []string
	for i := 0; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "--":
			return slices.Concat(front, []string{"--"}, back, args[i+1:])
		case isNegative(arg), len(back) > 0 && (arg == "-" || !strings.HasPrefix(arg, "-")):
			back = append(back, arg)
		case !takesNextWord(cmd, arg):
			front = append(front, arg)
		case i+1 == len(args):
			return append(front, arg) // Its value is missing, and "--" must not become it.
		default:
			front = append(front, arg, args[i+1])
			i++
		}
	}
	if len(back) == 0 {
		return args
	}
	return slices.Concat(front, []string{"--"}, back)
}

// isNegative relies on no flag's short name being a digit or a point.
func isNegative(arg string) bool {
	return len(arg) > 1 && arg[0] == '-' && (arg[1] == '.' || '0' <= arg[1] && arg[1] <= '9')
}

func takesNextWord(cmd *cobra.Command, arg string) bool {
	var flag *pflag.Flag
	if name, ok := strings.CutPrefix(arg, "--"); ok {
		flag = cmd.Flag(name)
	} else if len(arg) == 2 && arg[0] == '-' {
		flag = cmd.Flags().ShorthandLookup(arg[1:])
	}
	return flag != nil && flag.NoOptDefVal == ""
}
