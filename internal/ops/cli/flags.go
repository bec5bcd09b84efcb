package cli

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/shardd/shardd/internal/duration"
)

// DefaultPort is where a node listens, and shardctl looks, unless told otherwise.
const DefaultPort = 7401

// Loopback returns the address of port on this host.
func Loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// List is a flag of items between commas, with or without spaces. Repeating the flag adds to it.
type List []string

// Set adds the items in text.
func (l *List) Set(text string) error {
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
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
		if strings.ContainsAny(address, "; ") {
			return fmt.Errorf("%q is not HOST:PORT; put commas between addresses", address)
		}
		_, port, err := net.SplitHostPort(address)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil || strings.ContainsAny(address, "/=") {
			return fmt.Errorf("%q is not HOST:PORT, such as %s", address, Loopback(DefaultPort))
		}
	}
	return nil
}

// directory is a flag for a path. It refuses the two slips that would make a directory whose name
// is dangerous to delete.
type directory string

// DirectoryVar defines a flag for a directory, which the shell completes.
func DirectoryVar(flags *pflag.FlagSet, path *string, name, usage string) {
	flags.Var((*directory)(path), name, usage)
	_ = cobra.MarkFlagDirname(flags, name) // The flag exists.
}

func (d *directory) Set(text string) error {
	switch {
	case strings.HasPrefix(text, "--"):
		return errors.New("the directory is missing before that flag")
	case text == "~" || strings.HasPrefix(text, "~/"):
		return errors.New("no shell has expanded the ~: write the path in full")
	}
	*d = directory(text)
	return nil
}

func (d *directory) String() string { return string(*d) }
func (*directory) Type() string     { return "directory" }

// Duration is a flag for a length of time above zero.
type Duration struct{ time.Duration }

// Set parses text.
func (d *Duration) Set(text string) error {
	parsed, err := duration.Parse(text)
	if err != nil {
		return err
	}
	if parsed <= 0 {
		return errors.New("give a time above zero with its unit, such as 500ms, 10s or 7d")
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
