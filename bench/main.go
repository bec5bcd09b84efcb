// Command bench measures shardd beside its peers and prints the results as Markdown.
//
// It builds each system from its Go module, and for every run starts a new cluster of real processes
// on loopback. All systems get the same closed loop: many goroutines, each making one plain call of
// the public client at a time. Run it from this directory, or with `make bench` at the root:
//
//	go run . -quick
//	go run . -rows writes,reads -systems shardd -runs 1 -duration 10s
//
// To add a peer, implement system and cluster, pin its server in a module under peers/, and add it
// to allSystems and to the rows that it runs.
package main

import (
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

// options is the command line.
type options struct {
	rows    []row
	systems []system
	runs    int
	dir     string

	warmUp, duration time.Duration
	keys, workers    int
	idleShards       int
	// A move's memory is flat if it is the same for the large shard and the small one.
	smallShardMiB, largeShardMiB int
}

func main() {
	log.SetFlags(log.Ltime)
	opts, err := parseOptions(flag.CommandLine, os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, opts)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parseOptions(flags *flag.FlagSet, args []string) (*options, error) {
	opts := &options{warmUp: 3 * time.Second}
	rowID := func(r row) string { return r.id }
	quick := flags.Bool("quick", false, "one short run of each row, with small shards to move and fewer idle ones: under five minutes")
	rows := flags.String("rows", names(allRows(opts), rowID), "the workloads to run")
	systems := flags.String("systems", names(allSystems(), system.name), "the systems to run")
	flags.IntVar(&opts.runs, "runs", 3, "runs of each workload; the median is reported")
	flags.DurationVar(&opts.duration, "duration", 20*time.Second, "how long a rate is measured for")
	flags.IntVar(&opts.keys, "keys", 100_000, "distinct keys")
	flags.IntVar(&opts.workers, "clients", 1024, "calls outstanding")
	flags.IntVar(&opts.largeShardMiB, "move-mib", 1024, "size of the large shard to move; the small one is a quarter of it")
	flags.IntVar(&opts.idleShards, "idle-shards", 10_000, "idle shards; a peer gets a tenth as many")
	flags.StringVar(&opts.dir, "dir", filepath.Join("..", "bin", "bench"), "where servers and their data go: the disk to measure, not a tmpfs")
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if *quick {
		opts.runs, opts.warmUp, opts.duration, opts.largeShardMiB, opts.idleShards = 1, time.Second, 4*time.Second, 128, 1000
		if err := flags.Parse(args); err != nil { // again, so that a flag that was given wins
			return nil, err
		}
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q: quote a list that has spaces in it", flags.Arg(0))
	case opts.runs < 1 || opts.duration <= 0 || opts.workers < 1 || opts.largeShardMiB < 4:
		return nil, errors.New("-runs, -duration and -clients must be above zero, and -move-mib at least 4")
	case opts.idleShards < peerIdleShare:
		return nil, fmt.Errorf("-idle-shards must be at least %d", peerIdleShare)
	case opts.keys < opts.workers:
		return nil, errors.New("-keys must be at least -clients, since each client has keys of its own")
	}
	opts.smallShardMiB = opts.largeShardMiB / 4

	var rowErr, systemErr, dirErr error
	opts.rows, rowErr = pick("-rows", *rows, allRows(opts), rowID)
	opts.systems, systemErr = pick("-systems", *systems, allSystems(), system.name)
	opts.dir, dirErr = filepath.Abs(opts.dir)
	return opts, errors.Join(rowErr, systemErr, dirErr)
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

// run prints a report even if some runs fail, and then returns their errors.
func run(ctx context.Context, opts *options) error {
	if err := os.MkdirAll(opts.dir, 0o755); err != nil {
		return err
	}
	for _, s := range opts.systems {
		if !slices.ContainsFunc(opts.rows, func(r row) bool { return r.runsOn(s) }) {
			continue
		}
		log.Printf("building %s", s.name())
		if err := s.build(ctx, binaryPath(opts, s)); err != nil {
			return fmt.Errorf("building %s: %w", s.name(), err)
		}
	}
	var failures []error
	results := results{}
	for _, r := range opts.rows {
		// The systems take turns, so that a change in the machine's speed falls on all of them.
		for i := range opts.runs {
			for _, s := range opts.systems {
				if !r.runsOn(s) || ctx.Err() != nil {
					continue
				}
				label := fmt.Sprintf("%s on %s, run %d of %d", r.id, s.name(), i+1, opts.runs)
				m, err := runTrial(ctx, opts, r, s)
				results.add(r, s, m, err)
				if err != nil {
					log.Printf("%s: failed: %v", label, err)
					failures = append(failures, fmt.Errorf("%s: %w", label, err))
				} else {
					log.Printf("%s: %s", label, r.goals[0].metric.show(m))
				}
			}
		}
	}
	fmt.Print(report(opts, describeHardware(opts.dir), results))
	return errors.Join(append(failures, ctx.Err())...)
}

func binaryPath(opts *options, s system) string { return filepath.Join(opts.dir, s.name()) }
