// Command bench measures shardd beside its peers and prints the results as Markdown.
//
// It builds each system from its Go module, and for every run starts a new cluster of real processes
// on loopback. All systems get the same closed loop: many goroutines, each making one plain call of
// the public client at a time. Run it from this directory, or with `make bench` at the root:
//
//	go run . -quick
//	go run . -rows writes,reads -systems shardd -runs 1 -duration 10s
//
// Figures are logged as they come, and the report in -out is rewritten after every run, so a run
// that fails or is interrupted loses only itself.
//
// To add a peer, implement system and cluster, pin its server in a module under peers/, and add it
// to allSystems and to the rows that it runs.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// quickFlags is what -quick stands for.
const quickFlags = "-runs 1 -warm-up 1s -duration 2s -new-keys 4s -steady 8s -step 1s -rates 2000,10000,50000,200000 " +
	"-move-mib 128 -idle-shards 1000 -all-peers=false"

// options is the command line.
type options struct {
	args     []string
	rows     []row
	systems  []system
	allPeers bool
	runs     int
	dir, out string

	warmUp, duration, newKeys, steady, step, patience time.Duration

	rates                           rates
	keys, workers                   int
	idleShards, busyShards, moveMiB int
}

func main() {
	log.SetFlags(log.Ltime)
	if len(os.Args) == 3 && os.Args[1] == serveStreamCommand {
		log.Fatal(serveStream(os.Args[2]))
	}
	opts, err := parseOptions(flag.CommandLine, os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, opts, os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions(flags *flag.FlagSet, args []string) (*options, error) {
	opts := &options{args: args, rates: rates{1000, 5000, 10_000, 20_000, 40_000, 70_000, 100_000, 150_000, 200_000, 300_000, 500_000, 1_000_000}}
	rowID := func(r row) string { return r.id }
	quick := flags.Bool("quick", false, "every row in under five minutes, once built: "+quickFlags)
	rows := flags.String("rows", names(allRows(opts), rowID), "the workloads to run")
	systems := flags.String("systems", names(allSystems(), system.name), "the systems to run")
	flags.BoolVar(&opts.allPeers, "all-peers", true, "also run a row on the peers that none of its targets needs; open-loop has no targets")
	flags.IntVar(&opts.runs, "runs", 3, "runs of each workload but open-loop and steady; the median is reported")
	flags.DurationVar(&opts.warmUp, "warm-up", 3*time.Second, "how long a load runs before it is measured")
	flags.DurationVar(&opts.duration, "duration", 20*time.Second, "how long a rate is measured for")
	flags.DurationVar(&opts.newKeys, "new-keys", time.Minute, "how long the row new-keys is measured for")
	flags.DurationVar(&opts.steady, "steady", 15*time.Minute, "how long the row steady is measured for")
	flags.DurationVar(&opts.step, "step", 5*time.Second, "how long each of -rates is measured for")
	flags.DurationVar(&opts.patience, "patience", 5*time.Minute, "how long a run may take, beyond the time that it measures, before it fails")
	flags.Var(&opts.rates, "rates", "the `list` of calls a second that the row open-loop offers")
	flags.IntVar(&opts.keys, "keys", 100_000, "distinct keys")
	flags.IntVar(&opts.workers, "clients", 1024, "calls outstanding")
	flags.IntVar(&opts.moveMiB, "move-mib", judgedMoveMiB, "size of the large shard to move")
	flags.IntVar(&opts.idleShards, "idle-shards", 10_000, "shards in the rows idle and backup-idle; a peer gets a tenth as many")
	flags.IntVar(&opts.busyShards, "busy-shards", 1000, "shards in the row busy-shards")
	flags.StringVar(&opts.dir, "dir", filepath.Join("..", "bin", "bench"), "where servers and their data go: the disk to measure, not a tmpfs")
	flags.StringVar(&opts.out, "out", "", "where "+reportFile+" and "+chartFile+" go (default: -dir)")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if *quick {
		// Again, so that a flag that was given wins.
		if err := flags.Parse(append(strings.Fields(quickFlags), args...)); err != nil {
			return nil, err
		}
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q: quote a list that has spaces in it", flags.Arg(0))
	case min(opts.runs, opts.workers, opts.moveMiB, opts.busyShards) < 1:
		return nil, errors.New("-runs, -clients, -move-mib and -busy-shards must be above zero")
	case min(opts.warmUp, opts.duration, opts.newKeys, opts.steady, opts.step, opts.patience) <= 0:
		return nil, errors.New("-warm-up, -duration, -new-keys, -steady, -step and -patience must be above zero")
	case opts.idleShards < peerIdleShare:
		return nil, fmt.Errorf("-idle-shards must be at least %d", peerIdleShare)
	case opts.keys < opts.workers:
		return nil, errors.New("-keys must be at least -clients, since each client has keys of its own")
	}

	var rowErr, systemErr, dirErr error
	opts.rows, rowErr = pick("-rows", *rows, allRows(opts), rowID)
	opts.systems, systemErr = pick("-systems", *systems, allSystems(), system.name)
	opts.dir, dirErr = filepath.Abs(opts.dir)
	opts.out = cmp.Or(opts.out, opts.dir)
	if err := errors.Join(rowErr, systemErr, dirErr); err != nil {
		return nil, err
	}
	opts.rows = slices.DeleteFunc(opts.rows, func(r row) bool { return !slices.ContainsFunc(opts.systems, r.runsOn) })
	opts.systems = slices.DeleteFunc(opts.systems, func(s system) bool {
		return !slices.ContainsFunc(opts.rows, func(r row) bool { return r.runsOn(s) })
	})
	if len(opts.rows) == 0 {
		return nil, errors.New("none of -rows runs on any of -systems")
	}
	return opts, nil
}

func names[T any](all []T, name func(T) string) string {
	var list []string
	for _, item := range all {
		list = append(list, name(item))
	}
	return strings.Join(list, ",")
}

// pick returns those of all that a flag's list names.
func pick[T any](flagName, list string, all []T, name func(T) string) ([]T, error) {
	wanted := map[string]bool{}
	for word := range strings.SplitSeq(strings.ToLower(list), ",") {
		word = strings.TrimSpace(word)
		if !slices.ContainsFunc(all, func(item T) bool { return name(item) == word }) {
			return nil, fmt.Errorf("%s has no %q: choose from %s", flagName, word, names(all, name))
		}
		wanted[word] = true
	}
	return slices.DeleteFunc(all, func(item T) bool { return !wanted[name(item)] }), nil
}
