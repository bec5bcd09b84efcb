package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/cli"
	"github.com/shardd/shardd/machine"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// maxDevNodes keeps a slip of the finger from opening thousands of databases in one process.
	maxDevNodes = 32
	// readyTimeout bounds founding the cluster and making its spaces, which takes about a second.
	readyTimeout = time.Minute
	readyPoll    = 25 * time.Millisecond
)

type devOptions struct {
	nodes, port int
	data        string
	leases      bool
	machines    []*machine.Machine
	http        frontOptions
}

func devCommand(program string, machines []*machine.Machine) *cobra.Command {
	opts := devOptions{machines: machines}
	cmd := &cobra.Command{
		Use:   "dev",
		Short: "Run a ready cluster in this process, to try things out",
		Long: `Run a ready cluster in this process, to try things out.

The nodes listen on consecutive loopback ports, and there is a space named after each machine.
The data is deleted on exit, unless --data says where to keep it. These commands, typed at the
prompt or piped in, inject faults:

` + promptHelp,
		Example: fmt.Sprintf("  %[1]s dev\n  %[1]s dev --nodes 5 --data ./cluster --port 8401", program),
		Args:    cli.ArgsFromUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			opts.http.given = cmd.Flags().Changed("http")
			if err := opts.settle(cmd.Flags().Changed("nodes")); err != nil {
				return err
			}
			return dev(cmd, opts)
		},
	}
	cmd.Flags().IntVar(&opts.nodes, "nodes", 3, "run `N` nodes; a kept cluster comes back with as many as it had")
	cmd.Flags().StringVar(&opts.data, "data", "", "keep the cluster in `DIR`, and resume the one that is there")
	cmd.Flags().IntVar(&opts.port, "port", cli.DefaultPort, "the first node's `PORT`")
	cmd.Flags().BoolVar(&opts.leases, "leases", false, "allow lease reads; a kept cluster must be given the same again")
	cmd.Flags().StringVar(&opts.http.address, "http", cli.Loopback(defaultHTTPPort), "serve the dashboard and the HTTP API at `HOST:PORT`, or nowhere if it is empty; if the default is taken, at a free port")
	cmd.Flags().BoolVar(&opts.http.insecure, "insecure", false, "allow an --http address other than loopback, with no encryption or authentication")
	cli.CompleteFlag(cmd, "data", completeDirectory)
	return cmd
}

// settle checks the options, and takes the number of nodes from a kept cluster if none was given.
func (o *devOptions) settle(nodesGiven bool) error {
	kept := keptNodes(o.data)
	if kept > 0 && !nodesGiven {
		o.nodes = kept
	}
	switch {
	case o.nodes < 1 || o.nodes > maxDevNodes:
		return cli.Usagef("--nodes must be from 1 to %d, not %d", maxDevNodes, o.nodes)
	case o.port < 1 || o.port > math.MaxUint16-o.nodes+1:
		return cli.Usagef("--port must be from 1 to %d for %s, not %d", math.MaxUint16-o.nodes+1, cli.Count(o.nodes, "node"), o.port)
	case o.nodes < kept:
		return fmt.Errorf("%q holds a cluster of %d nodes, which cannot run on %d: leave --nodes out, or give another --data", o.data, kept, o.nodes)
	}
	return o.http.settle()
}

func dev(cmd *cobra.Command, opts devOptions) (err error) {
	ctx, stop := cli.Interruptible(cmd.Context(), prepareTerminal()...)
	defer stop()
	temporary := opts.data == ""
	if temporary {
		if opts.data, err = os.MkdirTemp("", "shardd-dev-"); err != nil {
			return fmt.Errorf("cannot make a temporary directory: %w; name one with --data", err)
		}
		defer func() { err = errors.Join(err, os.RemoveAll(opts.data)) }()
	}
	c := newCluster(opts)
	defer func() { err = errors.Join(err, c.close()) }()
	if err := c.startAll(cmd.Context()); err != nil {
		return err
	}
	if err := c.front.open(cmd.Context(), opts.http, cmd.ErrOrStderr()); err != nil {
		return err
	}
	spaces, err := makeReady(ctx, c.addresses(), opts.leases)
	if ctx.Err() != nil {
		return nil
	}
	if err != nil {
		return fmt.Errorf("the cluster did not become ready: %w", err)
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), welcome(c, spaces, opts, temporary)); err != nil {
		return err
	}
	prompt{cmd, c}.run(ctx)
	return nil
}

// makeReady founds the cluster if it is new, gives each machine a space unless one has its name,
// and waits until every shard has a leader. It returns the machines' spaces.
func makeReady(ctx context.Context, addresses []string, leases bool) (_ []*sharddpb.Space, err error) {
	ctx, cancel := context.WithTimeout(ctx, readyTimeout)
	defer cancel()
	c, err := client.Dial(ctx, client.Config{Endpoints: addresses})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, c.Close()) }()
	admin := c.Admin()
	if _, err := admin.Init(ctx, client.InitOptions{Nodes: len(addresses), Leases: leases}); err != nil {
		return nil, err
	}
	spaces, err := makeSpaces(ctx, admin)
	if err != nil {
		return nil, err
	}
	for {
		status, err := admin.Status(ctx)
		if err != nil || status.GetHealthy() {
			return spaces, err
		}
		select {
		case <-time.After(readyPoll):
		case <-ctx.Done():
			return nil, errors.New(strings.Join(status.GetProblems(), "; "))
		}
	}
}

func makeSpaces(ctx context.Context, admin *client.Admin) ([]*sharddpb.Space, error) {
	nodes, err := admin.Nodes(ctx)
	if err != nil {
		return nil, err
	}
	existing, err := admin.Spaces(ctx)
	if err != nil {
		return nil, err
	}
	var spaces []*sharddpb.Space
	for _, name := range nodes[0].GetNode().GetMachines() {
		i := slices.IndexFunc(existing, func(s *sharddpb.SpaceStatus) bool { return s.GetSpace().GetName() == name })
		if i >= 0 {
			spaces = append(spaces, existing[i].GetSpace())
			continue
		}
		op, err := admin.CreateSpace(ctx, &sharddpb.CreateSpaceRequest{Name: name, Machine: name})
		if err == nil {
			_, err = admin.Wait(ctx, op.GetId(), nil)
		}
		if err != nil {
			return nil, fmt.Errorf("creating space %q: %w", name, err)
		}
		spaces = append(spaces, &sharddpb.Space{Name: name, Machine: name})
	}
	return spaces, nil
}

// welcome says what is running and what to try next.
func welcome(c *cluster, spaces []*sharddpb.Space, opts devOptions, temporary bool) string {
	var names, tries []string
	// Naming every node keeps shardctl working after the first one is killed.
	endpoints := "export SHARDCTL_ENDPOINTS=" + strings.Join(c.addresses(), ",")
	for _, space := range spaces {
		name := space.GetName()
		names = append(names, name)
		switch space.GetMachine() {
		case "kv":
			tries = append(tries, "shardctl put "+name+" greeting hello", "shardctl get "+name+" greeting")
			if c.front.url != "" {
				tries = append(tries, "curl -X POST '"+c.front.url+"/v1/spaces/"+name+"/call/get?key=greeting'")
			}
		case "lock":
			tries = append(tries, "shardctl lock run "+name+" report -- sleep 5")
		default:
			tries = append(tries, "shardctl call "+name+" KEY OPERATION JSON")
		}
	}
	fate := "kept on exit"
	if temporary {
		fate = "deleted on exit; --data DIR keeps it"
	}
	return fmt.Sprintf(`A cluster of %s is ready.

%s
Dashboard:     %s
Spaces:        %s
Data and logs: %s (%s)

Try this in another terminal (in shardd's source tree, shardctl is 'go run ./cmd/shardctl'):

  %s
  %s
  shardctl shards

Type kill, start, isolate, delay or heal here to inject faults, or help. Ctrl-C or quit stops.
`, cli.Count(opts.nodes, "node"), c.describe(), cmp.Or(c.front.url, "none"), strings.Join(names, ", "), cli.Literal(opts.data), fate,
		endpoints, strings.Join(tries, "\n  "))
}
