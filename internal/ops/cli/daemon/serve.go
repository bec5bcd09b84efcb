package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/node"
)

func serveCommand(program string, machines []*machine.Machine) *cobra.Command {
	var (
		config    = node.Config{Machines: machines, TakeCrashOutput: true}
		join      cli.Addresses
		httpHosts cli.List
		election  cli.Duration
		heartbeat cli.Duration
		budget    cli.Size
		logFormat = cli.NewChoice("text", "json")
	)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run one node of a cluster",
		Long: `Run one node of a cluster.

Give every node the same --join list, which may include the node itself. New nodes wait until
'shardctl init' founds the cluster; one that is started later joins it. SIGTERM or Ctrl-C hands
leadership over and exits 0. The log goes to standard error.`,
		Example: fmt.Sprintf(`  # One node on this host
  %[1]s serve --name n1 --data data/n1
  shardctl init

  # Each of three hosts, with its own name, address and certificate
  %[1]s serve --name n1 --data /var/lib/shardd --listen 10.0.0.1:7401 --certs certs/n1 \
      --join 10.0.0.1:7401,10.0.0.2:7401,10.0.0.3:7401
  shardctl --endpoints 10.0.0.1:7401 --certs certs/admin init --nodes 3`, program),
		Args: cli.ArgsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case config.Name == "":
				return cli.Usagef("the node needs a name that no other node has: give --name or set SHARDD_NAME")
			case config.Data == "":
				return cli.Usagef("the node needs a directory for its data: give --data or set SHARDD_DATA")
			case config.Certs == "" && cmd.Flags().Changed("certs"):
				return cli.Usagef("--certs is empty: give a directory, or leave it out to do without TLS")
			}
			var err error
			config.Memory, err = budgetOfEach(1, budget, cmd.Flags().Changed("memory"))
			if err != nil {
				return err
			}
			config.Join, config.HTTPHosts = join.List, httpHosts
			config.ElectionTimeout, config.HeartbeatInterval = election.Duration, heartbeat.Duration
			// The node has a queue of its own, so it is given standard error as that is now.
			config.Logger = newLogger(cmd.ErrOrStderr(), logFormat.String())
			ignoreHangup()
			release, err := detachConsole(cmd)
			if err != nil {
				return err
			}
			defer release()
			defer tuneProcess(config.Memory)()
			return serve(cmd.Context(), config, newLogger(cmd.ErrOrStderr(), logFormat.String()))
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&config.Name, "name", "", "the node's `NAME` in the cluster (required)")
	cli.DirectoryVar(flags, &config.Data, "data", "keep the node's data in `DIR` (required)")
	cli.DirectoryVar(flags, &config.LogDir, "log-dir", "keep the Raft log in `DIR`, such as on a faster disk")
	flags.StringVar(&config.Listen, "listen", cli.Loopback(cli.DefaultPort), "serve clients and other nodes at `HOST:PORT`")
	flags.StringVar(&config.Advertise, "advertise", "", "the `HOST:PORT` that others dial, if it is not --listen")
	flags.Var(&join, "join", "the addresses `A,B,C` of the cluster's first nodes")
	flags.StringVar(&config.Zone, "zone", "", "the node's rack or availability `ZONE`")
	flags.StringVar(&config.HTTP, "http", "", "serve the dashboard, the HTTP API and health checks at `HOST:PORT`")
	flags.Var(&httpHosts, "http-hosts", "without --certs, also answer HTTP under the names `A,B`, such as a load balancer's")
	cli.DirectoryVar(flags, &config.Certs, "certs", "use mutual TLS and roles, with ca.crt, tls.crt and tls.key from `DIR`")
	flags.BoolVar(&config.Insecure, "insecure", false, "allow an address other than loopback, with no encryption or authentication")
	flags.Var(&budget, "memory", "use at most `SIZE` of memory, such as 2GiB (default 80% of the container's limit, or half of the host's memory)")
	flags.Var(&election, "election-timeout", "how long a leader may be silent before it is replaced (default 1s, or ten heartbeats if that is longer)")
	flags.Var(&heartbeat, "heartbeat-interval", "the time between heartbeats (default 100ms: a tenth of the election timeout)")
	flags.BoolVar(&config.NoSleep, "no-sleep", false, "keep idle shards that this node leads sending heartbeats")
	flags.StringVar(&config.AcceptOlderCopy, "accept-older-copy", "",
		"run from a directory that was refused as an older copy with this `CODE`, and give up the writes that it lacks")
	flags.Var(logFormat, "log-format", "the format of the log on standard error")
	flags.BoolVar(&config.LogUserData, "log-user-data", false, "let the log hold keys, and the text of handlers' errors and panics")
	cli.BindEnvironment(flags, "SHARDD")
	cli.CompleteFlag(cmd, "log-format", logFormat.Complete)
	return cmd
}

func newLogger(w io.Writer, format string) *slog.Logger {
	if format == "json" {
		return slog.New(slog.NewJSONHandler(w, nil))
	}
	return slog.New(slog.NewTextHandler(w, nil))
}

// serve runs a node until a signal comes or the node stops by itself. logger never blocks.
func serve(ctx context.Context, config node.Config, logger *slog.Logger) error {
	signalled, stop := cli.Interruptible(ctx)
	defer stop()
	// A signal during start-up waits for it, so that there is one way to stop.
	n, err := node.Start(ctx, config)
	if _, bad := errors.AsType[refusal.BadConfig](err); bad {
		return cli.Usagef("%w", err)
	} else if err != nil {
		return fmt.Errorf("cannot start node %q: %w", config.Name, err)
	}
	watching, stopWatching := context.WithCancel(ctx)
	config.Logger = logger
	var watcher sync.WaitGroup
	watcher.Go(func() { watchAdmission(watching, n, config) })
	select {
	case <-signalled.Done():
	case <-n.Done():
	}
	stopWatching()
	watcher.Wait()
	if err := n.Close(); err != nil {
		return fmt.Errorf("node %q stopped: %w", config.Name, err)
	}
	return nil
}
