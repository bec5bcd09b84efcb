package ctl

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/shardd/shardd/internal/ops/cli"
	"github.com/shardd/shardd/internal/ops/view"
	"github.com/shardd/shardd/machine/kv"
)

const (
	// maxBenchClients and maxBenchBytes bound the goroutines, and the values that they hold.
	maxBenchClients = 1 << 16
	maxBenchBytes   = 1 << 30
	// maxBenchKeys is what the ten digits of a key can count.
	maxBenchKeys = 10_000_000_000
)

func (g *globals) benchCommand() *cobra.Command {
	var (
		w        workload
		op       = cli.NewChoice("put", "get")
		duration = cli.Duration{Duration: 10 * time.Second}
		size     = cli.Size{Bytes: 128}
	)
	cmd := &cobra.Command{
		Use:   "bench SPACE",
		Short: "Measure a kv space's throughput and latency",
		Long: `Measure a kv space's throughput and latency.

Each client makes one call at a time, on a random key from bench-0000000000 up. If the space has
such keys already, they are left alone, and this run's keys get a random suffix. A run's keys stay
in the space. With --op get they are all written first, and the reads are linearizable. Ctrl-C ends
the run early and prints what was measured.`,
		Example: `  shardctl space create load --hash 8
  shardctl bench load
  shardctl bench load --op get --clients 64 --duration 30s`,
		Args:              cli.ArgsFromUse,
		ValidArgsFunction: g.completeFirst(spaceNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			w.reads, w.duration, w.valueSize = op.String() == "get", duration.Duration, size.Bytes
			if err := w.check(); err != nil {
				return err
			}
			return g.runLong(cmd, func(ctx context.Context, s *session) error {
				w.suffix = chooseSuffix(ctx, s.client.Space(args[0]))
				return cannot(s.bench(ctx, s.store(args[0]), w), "run the benchmark on space %q", args[0])
			})
		},
	}
	flags := cmd.Flags()
	flags.Var(op, "op", "the call to measure")
	flags.IntVar(&w.clients, "clients", 1024, "keep `N` calls outstanding")
	flags.Var(&duration, "duration", "how long to measure")
	flags.Int64Var(&w.keys, "keys", 100_000, "spread the calls over `N` keys")
	flags.Var(&size, "value-size", "the size of a value, such as 128 or 4KiB")
	cli.CompleteFlag(cmd, "op", op.Complete)
	return cmd
}

func (w workload) check() error {
	switch {
	case w.clients < 1 || w.clients > maxBenchClients:
		return cli.Usagef("--clients must be from 1 to %d, not %d", maxBenchClients, w.clients)
	case w.keys < 1 || w.keys > maxBenchKeys:
		return cli.Usagef("--keys must be from 1 to %d, not %d", int64(maxBenchKeys), w.keys)
	case w.valueSize > kv.MaxValueBytes:
		return cli.Usagef("--value-size must be from 0 to %d, not %d", kv.MaxValueBytes, w.valueSize)
	case w.valueSize > maxBenchBytes/uint64(w.clients):
		return cli.Usagef("%d clients with values of %d bytes would hold over %s at once; lower --clients or --value-size", w.clients, w.valueSize, byteSize(maxBenchBytes))
	}
	return nil
}

type benchView struct {
	Ops          uint64  `json:"ops"`
	Errors       uint64  `json:"errors"`
	Seconds      float64 `json:"seconds"`
	OpsPerSecond float64 `json:"ops_per_second"`
	P50          float64 `json:"p50_ms"`
	P99          float64 `json:"p99_ms"`
	Max          float64 `json:"max_ms"`
}

func (s *session) bench(ctx context.Context, store *kv.Store, w workload) error {
	if err := s.prepare(ctx, store, w); err != nil {
		return err
	}
	m := s.measure(ctx, store, w)
	ms := func(percentile float64) float64 {
		return float64(time.Duration(m.latencies.ValueAtPercentile(percentile)).Microseconds()) / 1000
	}
	v := benchView{
		Ops: uint64(m.latencies.TotalCount()), Errors: m.errors, Seconds: m.elapsed.Seconds(),
		P50: ms(50), P99: ms(99), Max: ms(100),
	}
	v.OpsPerSecond = math.Round(float64(v.Ops)/v.Seconds*10) / 10
	if v.Ops == 0 && m.firstError != nil {
		return afterWrites(m.firstError)
	}
	if m.firstError != nil {
		s.note("%s failed. The first: %v", cli.Count(v.Errors, "call"), m.firstError)
	}
	if ctx.Err() != nil {
		s.note("The run was cut short: %s.", whyEnded(ctx))
	}
	if s.json {
		return view.Write(s.stdout, v)
	}
	t := newTable(s.stdout, "OPS ERRORS OPS/S P50 P99 MAX")
	t.add(v.Ops, v.Errors, int64(math.Round(v.OpsPerSecond)),
		fmt.Sprintf("%.2fms", v.P50), fmt.Sprintf("%.2fms", v.P99), fmt.Sprintf("%.2fms", v.Max))
	return t.flush()
}
