package doc

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const reference = "docs/cli.md"

// The reference leaves these flags out of each command's synopsis, and describes them once.
var sharedFlags = []string{"help", "version", "dry-run", "no-wait"}

func TestReferenceHasEveryCommandFlagAndDefault(t *testing.T) {
	text := strings.ReplaceAll(read(t, reference), `\|`, "|")
	for _, cmd := range slices.Concat(family(commandLine("shardd")), family(commandLine("shardctl"))) {
		text := text[max(0, strings.Index(text, "\n## "+cmd.Root().Name()+"\n")):]
		name := strings.TrimPrefix(cmd.CommandPath(), "shardctl ")
		if strings.Contains(name, "completion") || cmd.Name() == "version" || cmd.HasSubCommands() && !cmd.HasPersistentFlags() {
			continue
		}
		// The flags of serve, and the global ones, have a table. Other commands have a synopsis.
		start := regexp.QuoteMeta(name)
		entry := regexp.MustCompile("(?m)^\\| `" + start + "(?: [^a-z`][^`]*)?`|^" + start + " .*").FindString(text)
		if name == "shardd serve" || name == "shardctl" {
			_, entry, _ = strings.Cut(text, "\n## "+name+"\n")
			entry, _, _ = strings.Cut(entry, "\n#")
		}
		if entry == "" {
			t.Errorf("%s lacks %s", reference, name)
			continue
		}
		for _, shown := range longFlag.FindAllStringSubmatch(strings.ReplaceAll(entry, "| `", " "), -1) {
			if cmd.Flag(shown[1]) == nil {
				t.Errorf("%s gives %s the flag --%s, which it lacks", reference, name, shown[1])
			}
		}
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			shown := regexp.MustCompile("(?m)[ \\[(`]--" + flag.Name + "[] `][^]\n]*").FindString(entry)
			if row := regexp.MustCompile("(?m)^\\| (`-\\w`, )?`--" + flag.Name + "[ `].*").FindString(entry); row != "" {
				shown = row
			}
			switch {
			case slices.Contains(sharedFlags, flag.Name):
			case shown == "":
				t.Errorf("%s lacks --%s of %s", reference, flag.Name, name)
			case !slices.Contains([]string{"", "0", "false"}, flag.DefValue) && !strings.HasSuffix(shown, " MODE") &&
				!regexp.MustCompile(`\b`+regexp.QuoteMeta(flag.DefValue)+`\b`).MatchString(shown):
				t.Errorf("%s does not show that --%s of %s is %s by default", reference, flag.Name, name, flag.DefValue)
			}
		})
	}
}

// family returns a command and all below it.
func family(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		all = append(all, family(child)...)
	}
	return all
}

// flagNames returns the flags of a command and of all below it.
func flagNames(top *cobra.Command) []string {
	names := []string{"help"}
	for _, cmd := range family(top) {
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { names = append(names, flag.Name) })
	}
	return names
}
