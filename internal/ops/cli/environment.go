package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
)

const variableAnnotation = "variable"

// BindEnvironment gives each of flags a variable, such as PREFIX_LOG_DIR for --log-dir.
func BindEnvironment(flags *pflag.FlagSet, prefix string) {
	flags.VisitAll(func(flag *pflag.Flag) {
		name := prefix + "_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		flag.Usage += " [$" + name + "]"
		_ = flags.SetAnnotation(flag.Name, variableAnnotation, []string{name}) // The flag exists.
	})
}

// ApplyEnvironment sets the flags that the command line left out from their variables. An empty
// variable counts as unset.
func ApplyEnvironment(flags *pflag.FlagSet) error {
	var errs []error
	flags.VisitAll(func(flag *pflag.Flag) {
		for _, name := range flag.Annotations[variableAnnotation] {
			if value := strings.TrimSpace(os.Getenv(name)); value != "" && !flag.Changed {
				if err := flags.Set(flag.Name, value); err != nil {
					errs = append(errs, fmt.Errorf("variable %s: %w", name, explainValue(err)))
				}
			}
		}
	})
	return errors.Join(errs...)
}
