package ctl

import (
	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
)

// globals is the flags that every command takes.
type globals struct {
	endpoints cli.Addresses
	timeout   cli.Duration
	format    *cli.Choice
	node      string
	certs     string
}

// Command returns shardctl's command tree.
func Command() *cobra.Command {
	g := &globals{timeout: cli.Duration{Duration: defaultTimeout}, format: cli.NewChoice("table", "json")}
	root := cli.Group(&cobra.Command{
		Use:   "shardctl",
		Short: "Inspect and change a shardd cluster, and read and write its data",
		Long: `Inspect and change a shardd cluster, and read and write its data.

Exit codes:
  0  done
  1  failed, and nothing was changed
  2  wrong usage
  3  outcome unknown: the change may have been made
  4  no such key, condition not met, or the machine's own error`,
		Example: `  shardctl status
  shardctl space create users --hash 8
  shardctl put users alice hello
  shardctl --endpoints 10.0.0.1:7401,10.0.0.2:7401 -o json shards users`,
	})
	cli.AddVersion(root, func(cmd *cobra.Command, build cli.Build) error {
		return g.output(cmd).result(build, "shardctl %s", build)
	})
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)

	flags := root.PersistentFlags()
	flags.Var(&g.endpoints, "endpoints", "the addresses `A,B` of any of the cluster's nodes")
	flags.Lookup("endpoints").DefValue = cli.Loopback(cli.DefaultPort)
	flags.Var(&g.timeout, "timeout", "give up after this long; long commands have no limit unless it is given")
	flags.VarP(g.format, "output", "o", "the format of results")
	flags.StringVar(&g.node, "node", "", "ask the node of this `NAME` alone")
	cli.DirectoryVar(flags, &g.certs, "certs", "connect over TLS, with ca.crt, tls.crt and tls.key from `DIR`")
	cli.BindEnvironment(flags, "SHARDCTL")
	cli.CompleteFlag(root, "output", g.format.Complete)
	cli.CompleteFlag(root, "node", g.completer(nodeNames))

	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("Data", g.putCommand(), g.getCommand(), g.delCommand(), g.incrCommand(), g.scanCommand(),
		g.watchCommand(), g.callCommand(), g.transactCommand(), g.lockCommand(), g.benchCommand())
	section("Seeing and moving data", g.describeCommand(), g.inspectCommand(), g.exportCommand(), g.importCommand(), g.changesCommand())
	section("Cluster", g.initCommand(), g.statusCommand(), g.nodesCommand(), g.nodeCommand(), g.spaceCommand(),
		g.machinesCommand(), g.upgradeCommand(),
		g.opsCommand(), g.balancerCommand(), g.barredCommand(), g.messagesCommand(), g.verifyCommand(), g.recoverCommand())
	section("Backups", g.backupCommand(), g.restoreCommand())
	section("Shards", g.shardsCommand(), g.replicasCommand(), g.logCommand(), g.splitCommand(),
		g.mergeCommand(), g.moveCommand(), g.transferCommand(), g.unpinCommand(), g.rebuildCommand())
	section("Security", g.certsCommand())
	cli.Advise(root, "that is a command of shardd, or of your own server", "dev", "serve")
	cli.Advise(root, "'shardctl space list' lists the spaces", "spaces")
	cli.Advise(root, "'shardctl scan SPACE' lists keys, and 'shardctl space list' spaces", "list", "ls", "keys")
	ownUpToChanges(root)
	return root
}
