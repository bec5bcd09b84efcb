package main

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"time"
)

const (
	defaultShards = 16
	// flatMemory is how much more memory a move may take for a shard four times the size.
	flatMemory = 1.25
)

// row is a workload, and what shardd should achieve on it.
type row struct {
	id, title string
	shape     shape
	workers   int
	reads     bool
	// ballastMiB is data written before the load starts.
	ballastMiB int
	// disturb, if set, is run under load, and is what is measured.
	disturb func(context.Context, cluster) error
	// reshards marks a row whose disturbance needs a resharder, which only the subject is.
	reshards bool

	headline metric
	target   target
}

// target is a bound on a row's headline. met reports false for known if a run that it needs is absent.
type target struct {
	text string
	met  func(results, row) (met, known bool)
}

func allRows(opts *options) []row {
	hashed, n := shape{shards: defaultShards}, opts.workers
	faulty := shape{shards: defaultShards, faulty: true}
	shardMove := func(id string, mib int, target target) row {
		return row{
			id: id, title: fmt.Sprintf("moving a %d MiB shard under load", mib), shape: shape{shards: 1, spare: true},
			workers: n, ballastMiB: mib, disturb: move, reshards: true, headline: peakMemory, target: target,
		}
	}
	return []row{
		{id: "writes", title: "writes", shape: hashed, workers: n, headline: rate, target: timesBaseline(5)},
		{id: "one-shard", title: "writes, one shard", shape: shape{shards: 1}, workers: n, headline: rate, target: timesBaseline(5)},
		{id: "one-outstanding", title: "writes, one outstanding", shape: hashed, workers: 1, headline: p50, target: noWorse()},
		{id: "reads", title: "linearizable reads", shape: hashed, workers: n, reads: true, headline: rate, target: timesBaseline(5)},
		{
			id: "kill", title: "`kill -9` of a leader's node", shape: faulty, workers: n,
			disturb: stopLeader(os.Kill), headline: pause, target: noWorse(),
		},
		{
			id: "sigterm", title: "SIGTERM of a leader's node", shape: faulty, workers: n,
			disturb: stopLeader(syscall.SIGTERM), headline: pause, target: pauseWithin(time.Second),
		},
		{
			id: "split", title: "a split", shape: hashed, workers: n,
			disturb: split, reshards: true, headline: pause, target: pauseWithin(time.Second),
		},
		{
			id: "move", title: "a move", shape: shape{shards: defaultShards, spare: true}, workers: n,
			disturb: move, reshards: true, headline: pause, target: pauseWithin(time.Second),
		},
		shardMove("move-small", opts.smallShardMiB, target{}),
		shardMove("move-large", opts.largeShardMiB, flatAgainst("move-small")),
	}
}

func split(ctx context.Context, c cluster) error { return c.(resharder).split(ctx) }
func move(ctx context.Context, c cluster) error  { return c.(resharder).move(ctx) }

func stopLeader(signal os.Signal) func(context.Context, cluster) error {
	return func(ctx context.Context, c cluster) error {
		leader, err := c.leader(ctx)
		if err != nil {
			return err
		}
		return leader.stop(ctx, signal)
	}
}

func timesBaseline(times float64) target {
	return target{fmt.Sprintf("at least %g× %s", times, baseline), func(all results, r row) (bool, bool) {
		ratio, known := all.ratio(r.headline, cell{r.id, subject}, cell{r.id, baseline})
		return ratio >= times, known
	}}
}

func noWorse() target {
	return target{"at most 1× " + baseline, func(all results, r row) (bool, bool) {
		ratio, known := all.ratio(r.headline, cell{r.id, subject}, cell{r.id, baseline})
		return ratio <= 1, known
	}}
}

func pauseWithin(limit time.Duration) target {
	return target{"at most " + limit.String(), func(all results, r row) (bool, bool) {
		longest, known := all.median(pause, cell{r.id, subject})
		return longest <= milliseconds(limit), known
	}}
}

func flatAgainst(smaller string) target {
	return target{fmt.Sprintf("flat: at most %g× the smaller shard's", flatMemory), func(all results, r row) (bool, bool) {
		ratio, known := all.ratio(r.headline, cell{r.id, subject}, cell{smaller, subject})
		return ratio <= flatMemory, known
	}}
}
