package daemon

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/storage/disk"
	"github.com/shardd/shardd/machine"
)

// maxDevNodes keeps a slip of the finger from opening thousands of databases in one process.
const maxDevNodes = 32

type devOptions struct {
	nodes, port int
	data        string
	leases      bool
	machines    []*machine.Machine
	http        frontOptions
	// memory is the budget of each node.
	memory int64
}

func devCommand(program string, machines []*machine.Machine) *cobra.Command {
	opts := devOptions{machines: machines}
	var budget cli.Size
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
			var err error
			opts.memory, err = budgetOfEach(opts.nodes, budget, cmd.Flags().Changed("memory"))
			if err != nil {
				return err
			}
			limitStacks()
			defer limitHeap(memory.Divide(opts.memory).GoLimit(opts.nodes, hasCgo()))()
			return dev(cmd, opts)
		},
	}
	cmd.Flags().IntVar(&opts.nodes, "nodes", 3, "run `N` nodes; a kept cluster comes back with as many as it had")
	cli.DirectoryVar(cmd.Flags(), &opts.data, "data", "keep the cluster in `DIR`, and resume the one that is there")
	cmd.Flags().IntVar(&opts.port, "port", cli.DefaultPort, "the first node's `PORT`")
	cmd.Flags().Var(&budget, "memory", "let the nodes together use at most `SIZE` of memory (default as for serve)")
	cmd.Flags().BoolVar(&opts.leases, "leases", false, "allow lease reads; a kept cluster must be given the same again")
	cmd.Flags().StringVar(&opts.http.address, "http", cli.Loopback(defaultHTTPPort), "serve the dashboard and the HTTP API at `HOST:PORT`, or nowhere if it is empty; if the default is taken, at a free port")
	cmd.Flags().BoolVar(&opts.http.insecure, "insecure", false, "allow an --http address other than loopback, with no encryption or authentication")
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
	case o.data != "" && disk.BelongsToNode(o.data):
		return fmt.Errorf("%q is one node's directory, and dev keeps a whole cluster: run that node with serve, or give another --data", o.data)
	case o.nodes < kept:
		return fmt.Errorf("%q holds a cluster of %d nodes, which cannot run on %d: leave --nodes out, or give another --data", o.data, kept, o.nodes)
	}
	if err := checkKept(o.data); err != nil {
		return err
	}
	return o.http.settle()
}

func dev(cmd *cobra.Command, opts devOptions) (err error) {
	release, err := detachConsole(cmd)
	if err != nil {
		return err
	}
	defer release()
	ctx, stop := cli.Interruptible(cmd.Context(), cli.Hangup()...)
	defer stop()
	temporary := opts.data == ""
	if temporary {
		opts.data, err = os.MkdirTemp("", "shardd-dev-")
		if err != nil {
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
