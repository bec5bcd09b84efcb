package ctl

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/ops/cli"
	sharddpb "github.com/shardd/shardd/proto"
)

// completionTimeout is how long the tab key may hang when no cluster answers.
const completionTimeout = time.Second

// lister returns words to offer, each perhaps with a tab and a description. A shell has nowhere to
// show an error, so one that fails offers nothing.
type lister func(context.Context, *client.Admin) []string

// completer offers what the cluster lists.
func (g *globals) completer(words lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		offers := slices.DeleteFunc(g.ask(cmd, words), func(word string) bool { return !strings.HasPrefix(word, typed) })
		return offers, cobra.ShellCompDirectiveNoFileComp
	}
}

func (g *globals) ask(cmd *cobra.Command, words lister) []string {
	if cli.ApplyEnvironment(cmd.Flags()) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
	defer cancel()
	c, err := client.Dial(ctx, client.Config{Endpoints: g.config().Endpoints, Certs: g.certs})
	if err != nil {
		return nil
	}
	defer func() { _ = c.Close() }()
	return words(ctx, c.Admin())
}

// completeFirst completes a command's first argument.
func (g *globals) completeFirst(words lister) cobra.CompletionFunc {
	return onlyFirst(g.completer(words))
}

func onlyFirst(complete cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return complete(cmd, args, typed)
	}
}

// completeList completes the last item of a list, with words that it does not have yet.
func (g *globals) completeList(words lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		cut := strings.LastIndex(typed, ",") + 1
		have := strings.Split(typed[:cut], ",")
		all, directive := g.completer(words)(cmd, args, typed[cut:])
		var offers []string
		for _, word := range all {
			if !slices.Contains(have, word) {
				offers = append(offers, typed[:cut]+word)
			}
		}
		return offers, directive | cobra.ShellCompDirectiveNoSpace
	}
}

func spaceNames(ctx context.Context, admin *client.Admin) (words []string) {
	spaces, _ := admin.Spaces(ctx)
	for _, s := range spaces {
		words = append(words, s.GetSpace().GetName())
	}
	return words
}

func nodeNames(ctx context.Context, admin *client.Admin) (words []string) {
	nodes, _ := admin.Nodes(ctx)
	for _, n := range nodes {
		words = append(words, n.GetNode().GetName())
	}
	return words
}

func machineNames(ctx context.Context, admin *client.Admin) (words []string) {
	nodes, _ := admin.Nodes(ctx)
	for _, n := range nodes {
		words = append(words, n.GetNode().GetMachines()...)
	}
	slices.Sort(words)
	return slices.Compact(words)
}

func shardIDs(ctx context.Context, admin *client.Admin) (words []string) {
	shards, _ := admin.Shards(ctx, &sharddpb.ListShardsRequest{})
	for _, s := range shards {
		words = append(words, fmt.Sprintf("%d\t%s", s.GetId(), s.GetSpace().GetName()))
	}
	return words
}

func operationIDs(ctx context.Context, admin *client.Admin) (words []string) {
	ops, _ := admin.Operations(ctx)
	for _, op := range ops {
		words = append(words, fmt.Sprintf("%d\t%s", op.GetId(), cli.Escape(op.GetPlan())))
	}
	return words
}

// completeDirectory completes the first argument with directories, and the second with second.
func completeDirectory(second cobra.CompletionFunc) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		switch len(args) {
		case 0:
			return nil, cobra.ShellCompDirectiveFilterDirs
		case 1:
			return second(cmd, args, typed)
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}
