package doc

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"

	"github.com/shardd/shardd/internal/ops/cli/ctl"
	"github.com/shardd/shardd/internal/ops/cli/daemon"
)

// commandLine returns the commands of one of the project's programs, or nil for any other.
func commandLine(program string) *cobra.Command {
	var top *cobra.Command
	switch name := path.Base(program); name {
	case "shardctl":
		top = ctl.Command()
	case "shardd", "bankd", "ticketd":
		top = daemon.Command(name, nil)
	default:
		return nil
	}
	top.InitDefaultCompletionCmd()
	return top
}

// This covers the commands that no session runs, and those that a sentence only mentions.
func TestCommandsFitTheirPrograms(t *testing.T) {
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			for _, args := range commandsIn(t, b) {
				if err := errors.Join(checkMention(t, args), checkUsage(args)); err != nil {
					t.Errorf("%s: %s: %v", b.place, strings.Join(args, " "), err)
				}
			}
		}
		for _, span := range p.spans {
			if args := strings.Fields(span.text); len(args) > 1 {
				if err := checkMention(t, args); err != nil {
					t.Errorf("%s: %s: %v", span.place, span.text, err)
				}
			}
		}
	}
}

func parseScript(t *testing.T, b block) *syntax.File {
	t.Helper()
	script, err := syntax.NewParser().Parse(strings.NewReader(b.script()), b.place)
	if err != nil {
		t.Fatal(err)
	}
	return script
}

// commandsIn returns the words of each simple command in a block. A word that needs a shell to
// expand it becomes an x.
func commandsIn(t *testing.T, b block) (commands [][]string) {
	t.Helper()
	for node := range syntax.Preorder(parseScript(t, b)) {
		if call, ok := node.(*syntax.CallExpr); ok && len(call.Args) > 0 {
			var args []string
			for _, word := range call.Args {
				arg, err := expand.Literal(nil, word)
				if err != nil || arg == "" {
					arg = "x"
				}
				args = append(args, arg)
			}
			commands = append(commands, args)
		}
	}
	return commands
}

// checkUsage parses a whole command as its program would.
func checkUsage(args []string) error {
	top := commandLine(args[0])
	if top == nil {
		return nil
	}
	cmd, rest, err := top.Find(args[1:])
	if err != nil {
		return err
	}
	cmd.InitDefaultHelpFlag()
	if err := cmd.ParseFlags(rest); err != nil {
		return err
	}
	return cmd.ValidateArgs(cmd.Flags().Args())
}

// checkMention checks the names in a command, which may lack arguments or have placeholders.
func checkMention(t *testing.T, args []string) error {
	t.Helper()
	switch top := commandLine(args[0]); {
	case top != nil:
		return checkSubcommand(top, args[1:])
	case args[0] == "make":
		return checkMake(t, args[1:])
	case args[0] == "go":
		return checkGo(t, args[1:])
	default:
		return nil
	}
}

var (
	lowerWord = regexp.MustCompile(`^[a-z]+$`)
	longFlag  = regexp.MustCompile(`(?:^|[ \[(])--([a-z][a-z-]*)`)
)

func checkSubcommand(cmd *cobra.Command, args []string) error {
	for ; len(args) > 0 && cmd.HasSubCommands() && lowerWord.MatchString(args[0]); args = args[1:] {
		i := slices.IndexFunc(cmd.Commands(), func(c *cobra.Command) bool { return c.Name() == args[0] })
		if i < 0 && !strings.Contains(cmd.Use, " ") {
			return fmt.Errorf("%s has no command %s", cmd.CommandPath(), args[0])
		} else if i < 0 {
			break // It takes arguments too.
		}
		cmd = cmd.Commands()[i]
	}
	cmd.InitDefaultHelpFlag()
	own, _, _ := strings.Cut(strings.Join(args, " "), " -- ")
	for _, flag := range longFlag.FindAllStringSubmatch(own, -1) {
		if cmd.Flag(flag[1]) == nil && (cmd.HasParent() || !slices.Contains(flagNames(cmd), flag[1])) {
			return fmt.Errorf("%s has no flag --%s", cmd.CommandPath(), flag[1])
		}
	}
	return nil
}

var benchFlag = regexp.MustCompile(`[ ="]-([a-z][a-z-]*)`)

func checkMake(t *testing.T, args []string) error {
	t.Helper()
	makefile := read(t, "Makefile")
	own, passed, _ := strings.Cut(strings.Join(args, " "), "ARGS")
	for _, arg := range strings.Fields(own) {
		if variable, _, ok := strings.Cut(arg, "="); ok && !strings.Contains(makefile, "$("+variable+")") {
			return fmt.Errorf("the Makefile does not use %s", variable)
		} else if !ok && !strings.Contains(makefile, "\n"+arg+":") {
			return fmt.Errorf("the Makefile has no target %s", arg)
		}
	}
	for _, flag := range benchFlag.FindAllStringSubmatch(passed, -1) {
		if !strings.Contains(readAll(t, "bench/*.go"), `"`+flag[1]+`", `) {
			return fmt.Errorf("the benchmark has no flag -%s", flag[1])
		}
	}
	return nil
}

func checkGo(t *testing.T, args []string) error {
	t.Helper()
	tests := ""
	for i, arg := range args {
		if dir, ok := strings.CutPrefix(strings.TrimSuffix(arg, "..."), "./"); ok {
			if len(glob(t, dir)) == 0 {
				return fmt.Errorf("there is no %s", arg)
			}
			tests += readAll(t, path.Join(dir, "*_test.go"))
		}
		if i > 0 && slices.Contains([]string{"-run", "-bench", "-fuzz"}, args[i-1]) && goName.MatchString(arg) &&
			!regexp.MustCompile(`\nfunc (Test|Benchmark|Fuzz)?\w*`+arg).MatchString(tests) {
			return fmt.Errorf("no test there matches %s", arg)
		}
	}
	return nil
}

func TestFlagsAndVariablesThatStandAloneExist(t *testing.T) {
	flags := map[string][]string{"SHARDD": flagNames(commandLine("shardd")), "SHARDCTL": flagNames(commandLine("shardctl"))}
	variable := regexp.MustCompile(`\b(SHARDD|SHARDCTL)_([A-Z_]+)`)
	sources := readAll(t, "internal/ops/cli/*/*.go")
	for _, p := range manual(t) {
		for _, match := range variable.FindAllStringSubmatch(read(t, p.name), -1) {
			flag := strings.ReplaceAll(strings.ToLower(match[2]), "_", "-")
			if !slices.Contains(flags[match[1]], flag) && !strings.Contains(sources, `"`+match[0]) {
				t.Errorf("%s: no program knows the variable %s", p.name, match[0])
			}
		}
		for _, span := range p.spans {
			flag := longFlag.FindStringSubmatch(span.text)
			if flag != nil && strings.HasPrefix(span.text, "--") && !slices.Contains(slices.Concat(flags["SHARDD"], flags["SHARDCTL"]), flag[1]) {
				t.Errorf("%s: no command has the flag --%s", span.place, flag[1])
			}
		}
	}
}

func TestFaultsAreKnownToThePrompt(t *testing.T) {
	dev, _, err := commandLine("shardd").Find([]string{"dev"})
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			for _, line := range b.typedAt("> ") {
				if fault := strings.Fields(line)[0]; !strings.Contains(dev.Long, "\n  "+fault+" ") {
					t.Errorf("%s: the prompt of dev has no command %s", b.place, fault)
				}
			}
		}
	}
}
