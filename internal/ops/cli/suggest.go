package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const adviceAnnotation = "advice for "

// Advise makes cmd answer each of words, which people try as its subcommands, with advice.
func Advise(cmd *cobra.Command, advice string, words ...string) {
	if cmd.Annotations == nil {
		cmd.Annotations = map[string]string{}
	}
	for _, word := range words {
		cmd.Annotations[adviceAnnotation+word] = advice
	}
}

// suggestCommand says what to type in place of a subcommand that cmd lacks.
func suggestCommand(cmd *cobra.Command, typed string) string {
	if advice, ok := cmd.Annotations[adviceAnnotation+strings.ToLower(typed)]; ok {
		return advice
	}
	for _, child := range cmd.Commands() {
		if word := strings.ToLower(typed); word == child.Name() || slices.Contains(child.SuggestFor, word) {
			return "did you mean " + child.Name() + "?"
		}
	}
	// Two edits turn almost any short word into any other.
	cmd.SuggestionsMinimumDistance = min(2, len(typed)/2)
	if near := cmd.SuggestionsFor(typed); len(near) > 0 {
		return "did you mean " + strings.Join(near, " or ") + "?"
	}
	var names []string
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			names = append(names, child.Name())
		}
	}
	return "the commands are " + strings.Join(names, ", ")
}

// explainFlag puts the flag parser's error in a user's words.
func explainFlag(cmd *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return explainValue(err)
	}
	typed, dashes := unknown.GetSpecifiedName(), "--"
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		typed, _, _ = strings.Cut(letters, "=")
		dashes = "-"
	}
	if near := nearFlags(cmd, typed); len(near) > 0 {
		return fmt.Errorf("unknown flag: %s%s; did you mean %s?", dashes, typed, strings.Join(near, " or "))
	}
	return fmt.Errorf("unknown flag: %s%s", dashes, typed)
}

// nearFlags returns the flag that typed misspells by case or underscores, or else those that start
// with it or that it starts with.
func nearFlags(cmd *cobra.Command, typed string) (near []string) {
	typed = strings.ReplaceAll(strings.ToLower(typed), "_", "-")
	if cmd.Flags().Lookup(typed) != nil {
		return []string{"--" + typed}
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if strings.HasPrefix(flag.Name, typed) || strings.HasPrefix(typed, flag.Name) {
			near = append(near, "--"+flag.Name)
		}
	})
	return near
}

// explainValue replaces strconv's words for a number or a switch that does not parse.
func explainValue(err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if _, unparsed := errors.AsType[*strconv.NumError](err); !ok || !unparsed {
		return err
	}
	advice := "give a whole number, in digits alone"
	switch {
	case invalid.GetFlag().Value.Type() == "bool":
		advice = "give true or false"
	case errors.Is(err, strconv.ErrRange):
		advice = "give a smaller number"
	}
	return fmt.Errorf(`invalid argument %q for "--%s" flag: %s`, invalid.GetValue(), invalid.GetFlag().Name, advice)
}

// listWasCut reports whether the shell seems to have cut a list at a space.
func listWasCut(args []string) bool {
	return len(args) > 0 && slices.ContainsFunc(args[:len(args)-1], func(arg string) bool { return strings.HasSuffix(arg, ",") })
}
