package daemon

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/machine"
)

// Command returns the command tree of a program of that name, whose nodes run the given machines.
func Command(program string, machines []*machine.Machine) *cobra.Command {
	root := &cobra.Command{
		Use:   program,
		Short: "Run replicated state machines on shards that split and move under load",
		Long: `Run replicated state machines on shards that split and move under load.

Start with dev, which runs a whole cluster in one process. Use serve for each node of a real
cluster, and shardctl to talk to either.`,
	}
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	cli.Group(root, devCommand(program, machines), serveCommand(program, machines))
	cli.AddVersion(root, func(cmd *cobra.Command, build cli.Build) error {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "shardd", build)
		return err
	})
	cli.Advise(root, "'"+program+" dev' runs a whole cluster, and '"+program+" serve' one node", "start", "run", "up")
	cli.Advise(root, "that is a command of shardctl, the program that talks to a cluster",
		"init", "status", "nodes", "space", "shards", "put", "get", "call", "backup", "restore", "certs")
	return root
}
