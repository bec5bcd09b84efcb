package cli

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// DefaultPort is where a node listens, and shardctl looks, unless told otherwise.
const DefaultPort = 7401

// Loopback returns the address of port on this host.
func Loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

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
					errs = append(errs, fmt.Errorf("variable %s: %w", name, err))
				}
			}
		}
	})
	return errors.Join(errs...)
}

// List is a flag of items between commas, with or without spaces. Repeating the flag adds to it.
type List []string

// Set adds the items in text.
func (l *List) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			*l = append(*l, item)
		}
	}
	return nil
}

func (l *List) String() string { return strings.Join(*l, ",") }

// Type names the flag's value in help.
func (*List) Type() string { return "list" }

// Addresses is a List of HOST:PORT.
type Addresses struct{ List }

// Set adds the addresses in text.
func (a *Addresses) Set(text string) error {
	if err := a.List.Set(text); err != nil {
		return err
	}
	for _, address := range a.List {
		_, port, err := net.SplitHostPort(address)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil || strings.ContainsAny(address, "/ ") {
			return fmt.Errorf("%q is not HOST:PORT, such as %s", address, Loopback(DefaultPort))
		}
	}
	return nil
}

// Duration is a flag for a length of time above zero.
type Duration struct{ time.Duration }

// Set parses text.
func (d *Duration) Set(text string) error {
	parsed, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(text, " ", "")))
	if err != nil || parsed <= 0 {
		return errors.New("give a time above zero with its unit, such as 500ms, 10s or 2m")
	}
	d.Duration = parsed
	return nil
}

// String is empty until the flag has a value, so that help shows no default of zero.
func (d *Duration) String() string {
	if d.Duration == 0 {
		return ""
	}
	return d.Duration.String()
}

// Type names the flag's value in help.
func (*Duration) Type() string { return "duration" }

// Choice is a flag that takes one of a few names, in any letter case.
type Choice struct {
	names []string
	index int
}

// NewChoice returns a Choice that starts as the first name.
func NewChoice(names ...string) *Choice { return &Choice{names: names} }

// Set picks a name.
func (c *Choice) Set(text string) error {
	i := slices.Index(c.names, strings.ToLower(strings.TrimSpace(text)))
	if i < 0 {
		return fmt.Errorf("choose one of %s", strings.Join(c.names, ", "))
	}
	c.index = i
	return nil
}

func (c *Choice) String() string { return c.names[c.index] }

// Index returns the place of the chosen name.
func (c *Choice) Index() int { return c.index }

// Type names the flag's value in help.
func (c *Choice) Type() string { return strings.Join(c.names, "|") }

// CompleteFlag makes the shell offer what complete returns as the value of one of cmd's flags.
func CompleteFlag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err)
	}
}

// Complete offers the names to the shell.
func (c *Choice) Complete(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return c.names, cobra.ShellCompDirectiveNoFileComp
}
