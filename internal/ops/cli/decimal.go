package cli

import (
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// leadingZeros matches what makes the flag parser take a number for octal.
var leadingZeros = regexp.MustCompile(`^([+-]?)0[0_]*(\d)`)

// decimal is an integer flag for which 010 is ten.
type decimal struct{ pflag.Value }

func (d decimal) Set(text string) error {
	return d.Value.Set(leadingZeros.ReplaceAllString(strings.TrimSpace(text), "$1$2"))
}

// readDecimals makes a decimal of every integer flag of cmd and the commands below it.
func readDecimals(cmd *cobra.Command) {
	wrap := func(flag *pflag.Flag) {
		switch strings.TrimPrefix(flag.Value.Type(), "u") {
		case "int", "int8", "int16", "int32", "int64":
			flag.Value = decimal{flag.Value}
		}
	}
	cmd.Flags().VisitAll(wrap)
	cmd.PersistentFlags().VisitAll(wrap)
	for _, child := range cmd.Commands() {
		readDecimals(child)
	}
}
