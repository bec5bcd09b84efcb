package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/shardd/shardd/bench/load"
)

const (
	defaultShards = 16
	valueBytes    = 128
	pageBytes     = 4096
	// loadPrefix starts the keys that the load uses.
	loadPrefix = "key-"

	writesRow, killRow, idleRow, steadyRow = "writes", "kill", "idle", "steady"

	// coldKeys times -keys is far more than a node's caches hold.
	coldKeys = 30
	// lightRate is a load that every system carries with ease, so its latency is the system's own.
	lightRate = 1000
	// contendedWorkers share contendedKeys, so that nearly every transaction meets another.
	contendedKeys, contendedWorkers = 20, 64
	// starvedMs is how many milliseconds a contended transaction may take before it counts as starved.
	starvedMs = 1000

	// noCollapse is the share of its usual rate that the subject must keep with ten times the work.
	noCollapse = 0.5
	// budgetMiB adds up a node's budgets for writes: client streams, unapplied entries and changed
	// keys (docs/guarantees.md), and the memtables and caches of both DBs (docs/storage.md).
	budgetMiB = 256 + 128 + 128 + 32 + 112
)

// row is a workload, and what shardd should achieve on it.
type row struct {
	id, title string
	systems   []string
	shape     shape
	data      load.Data
	pace      load.Pace
	runs      int
	duration  time.Duration
	measure   func(*trial, context.Context) (measurement, error)
	// disturb, if set, is run under load, and is what is measured.
	disturb func(context.Context, cluster) error
	goals   []goal
}

func (r row) runsOn(s system) bool { return slices.Contains(r.systems, s.name()) }

// uniform is whether the row measures one load as a whole, so that it has all the usual figures.
func (r row) uniform() bool { return r.id != idleRow && r.id != openLoopRow }

// figures is all that the row measures.
func (r row) figures() (list []metric) {
	if r.uniform() {
		list = usualFigures()
	}
	for _, g := range r.goals {
		if !slices.ContainsFunc(list, func(f metric) bool { return f.title == g.metric.title }) {
			list = append(list, g.metric)
		}
	}
	return list
}

// allRows gives each row as its difference from plain writes on the subject.
func allRows(opts *options) (rows []row) {
	add := func(id, title string, others []string, change func(*row), goals ...goal) {
		r := row{
			id: id, title: title, systems: append([]string{subject}, others...), goals: goals,
			shape: shape{shards: defaultShards}, pace: load.Pace{Workers: opts.workers},
			data: load.Data{Prefix: loadPrefix, Keys: opts.keys, ValueBytes: valueBytes},
			runs: opts.runs, duration: opts.duration, measure: (*trial).closedLoop,
		}
		change(&r)
		if r.shape.transfers() {
			r.data.Keys = max(r.data.Keys, 2)
		} else {
			r.data.Keys = max(r.data.Keys, r.pace.Workers)
		}
		rows = append(rows, r)
	}
	etcd, everyPeer := []string{baseline}, []string{baseline, jetStream, manyStreams, hashicorp, manyHashicorp}
	etcdAnd := func(optional ...string) []string {
		if !opts.allPeers {
			return etcd
		}
		return slices.Concat(etcd, optional)
	}
	disturbed := func(shape shape, disturb func(context.Context, cluster) error) func(*row) {
		shape.shards = defaultShards
		return func(r *row) { r.shape, r.disturb, r.measure, r.pace.Probed = shape, disturb, (*trial).disturbed, true }
	}
	toEtcd, toWrites, toFailover := peers(baseline), []cell{{writesRow, subject}}, []cell{{killRow, baseline}}
	compared := []goal{{metric: rate, against: toEtcd}, {metric: rate, against: toWrites}}
	shortPause := []goal{{metric: pause, first: atMost(1000)}, {metric: pause, against: toFailover, tuned: atMost(0.15)}}
	tenfold := []goal{{metric: rate, against: toWrites, tuned: atLeast(noCollapse)}, {metric: peakMemory, tuned: atMost(budgetMiB)}}
	flatMemory := goal{metric: riseShare}
	if opts.moveMiB >= judgedMoveMiB {
		flatMemory.first = atMost(flatMove)
	}

	add("disk", "limit: a synced 4 KiB append", nil, func(r *row) {
		r.systems, r.pace.Workers, r.data.ValueBytes = []string{bareDisk}, 1, pageBytes
	})
	add("stream", "limit: a batched gRPC stream", nil, func(r *row) { r.systems = []string{bareStream} })
	add(writesRow, "writes", everyPeer, func(*row) {},
		goal{rate, toEtcd, atLeast(5), atLeast(12)},
		goal{metric: rate, against: peers(everyPeer...)},
		goal{metric: p99, against: toEtcd, tuned: atMost(0.25)},
		goal{metric: peakMemory, against: toEtcd, tuned: atMost(1.8)},
		goal{metric: rate, against: []cell{{"stream", bareStream}}})
	add("one-shard", "writes, one shard", etcd, func(r *row) { r.shape = shape{shards: 1, fixed: true} },
		goal{rate, toEtcd, atLeast(5), atLeast(15)})
	add("new-keys", fmt.Sprintf("writes, every key new, for %g s", opts.newKeys.Seconds()), etcd,
		func(r *row) { r.data.Pattern, r.duration = load.Fresh, opts.newKeys },
		goal{metric: rate, against: toEtcd, tuned: atLeast(8)})
	add("busy-shards", fmt.Sprintf("writes, %d shards all busy", opts.busyShards), etcd, func(r *row) { r.shape.shards = opts.busyShards },
		goal{metric: rate, against: toEtcd, tuned: atLeast(5)})
	add("one-outstanding", "writes, one outstanding", etcdAnd(jetStream, hashicorp), func(r *row) { r.pace.Workers = 1 },
		goal{p50, toEtcd, atMost(1), atMost(0.7)},
		goal{metric: p50, against: []cell{{"disk", bareDisk}}})
	add("reads", "linearizable reads", etcd, func(r *row) { r.pace.Reads, r.data.Filled = true, true },
		goal{rate, toEtcd, atLeast(5), atLeast(12)})

	add("cold-reads", fmt.Sprintf("linearizable reads over %d keys", coldKeys*opts.keys), nil,
		func(r *row) { r.pace.Reads, r.data.Filled, r.data.Keys = true, true, coldKeys*opts.keys },
		goal{metric: rate, against: []cell{{"reads", baseline}}, tuned: atLeast(4)})
	add("light", fmt.Sprintf("%d writes a second, open loop", lightRate), etcd, func(r *row) { r.pace.Rate = lightRate },
		goal{metric: p99, against: toEtcd, tuned: atMost(1)})
	add("freeze", "SIGSTOP of a leader's node", etcd, disturbed(shape{faulty: true, freezes: true}, freezeLeader),
		goal{metric: pause, against: toEtcd, tuned: atMost(0.9)})
	add(killRow, "`kill -9` of a leader's node", etcdAnd(jetStream), disturbed(shape{faulty: true}, stopLeader(os.Kill)),
		goal{pause, toEtcd, atMost(1), atMost(0.2)})
	add("sigterm", "SIGTERM of a leader's node", etcdAnd(jetStream), disturbed(shape{faulty: true}, stopLeader(syscall.SIGTERM)), shortPause...)
	add("split", "a split", nil, disturbed(shape{fixed: true}, split), shortPause...)
	add("move", "a move", nil, disturbed(shape{fixed: true, spare: true}, move), shortPause...)

	add("ten-clients", "writes, ten times the clients", nil, func(r *row) { r.pace.Workers *= 10 }, tenfold...)
	add("ten-keys", "writes, ten times the keys", nil, func(r *row) { r.data.Keys, r.data.Filled = 10*opts.keys, true }, tenfold...)
	add("ten-shards", "writes, ten times the shards", nil, func(r *row) { r.shape.shards *= 10 }, tenfold...)

	add("json", "writes, a user's JSON machine", nil, func(r *row) { r.shape.documents = true },
		goal{metric: rate, against: []cell{{writesRow, baseline}}, tuned: atLeast(6.5)}, goal{metric: rate, against: toWrites})
	add("4kib", "writes, 4 KiB values", append(etcdAnd(hashicorp), jetStream), func(r *row) { r.data.ValueBytes = pageBytes },
		goal{metric: rate, against: toEtcd, tuned: atLeast(2.5)}, goal{metric: rate, against: peers(jetStream), tuned: atLeast(1)})
	add("tls", "writes, mutual TLS", etcd, func(r *row) { r.shape.secure = true }, compared...)
	add("skewed", "writes, skewed keys", etcd, func(r *row) { r.data.Pattern = load.Skewed }, compared...)

	add("transactions", "transactions of two keys", etcd, func(r *row) { r.shape.transactions = true },
		goal{metric: rate, against: toEtcd, tuned: atLeast(5)})
	add("contended", fmt.Sprintf("transactions on %d keys, %d outstanding", contendedKeys, contendedWorkers), etcd,
		func(r *row) {
			r.shape.transactions, r.data.Keys, r.pace.Workers = true, contendedKeys, contendedWorkers
		},
		goal{metric: rate, against: toEtcd, tuned: atLeast(2)},
		goal{metric: longestCall, tuned: atMost(starvedMs)},
		goal{metric: longestCall, against: toEtcd})
	add("lone-transaction", "transactions, one outstanding", etcd, func(r *row) { r.shape.transactions, r.pace.Workers = true, 1 },
		goal{metric: p50, against: []cell{{"one-outstanding", subject}}, tuned: atMost(4)},
		goal{metric: p50, against: toEtcd})
	add("messages", "messages, counted when delivered", nil, func(r *row) { r.shape.messages, r.measure = true, (*trial).delivered },
		goal{metric: rate, against: toWrites, tuned: atLeast(0.25)},
		goal{metric: drained})
	add("keep-changes", "writes to a space that keeps its changes", nil, func(r *row) { r.shape.keepsChanges = true },
		goal{metric: rate, against: toWrites, tuned: atLeast(0.6)})
	add("feed", "changes to one following reader", etcd, func(r *row) { r.shape.keepsChanges, r.measure = true, (*trial).fed },
		goal{metric: rate, against: toEtcd, tuned: atLeast(4)},
		goal{metric: drained})
	add("feed-lag", fmt.Sprintf("a reader of %d writes a second", lightRate), etcd, func(r *row) {
		r.shape.keepsChanges, r.pace.Rate, r.data.Pattern, r.measure = true, lightRate, load.Fresh, (*trial).fedLag
	}, goal{metric: lag, against: toEtcd, tuned: atMost(1)})
	add("backup", "a backup", nil, func(r *row) {
		disturbed(shape{fixed: true}, backUp)(r)
		r.data.Filled = true
	}, goal{metric: pause, against: toFailover, tuned: atMost(0.15)})
	add("backup-idle", fmt.Sprintf("a backup, with %d more shards that are idle", opts.idleShards), nil, func(r *row) {
		disturbed(shape{fixed: true, idleShards: opts.idleShards}, backUp)(r)
		r.data.Filled, r.measure = true, (*trial).disturbedAmongIdle
	}, goal{metric: pause, against: toFailover, tuned: atMost(0.5)})

	add(openLoopRow, "writes, open loop", etcdAnd(jetStream, manyStreams, hashicorp, manyHashicorp, bareStream), func(r *row) {
		r.measure, r.runs, r.duration = (*trial).openLoop, 1, time.Duration(len(opts.rates))*(opts.step+opts.step/stepWarmUps)
		r.pace.Workers *= openWorkers
	}, goal{metric: sustained, against: toEtcd})
	add(idleRow, fmt.Sprintf("%d idle shards (%s: %d)", opts.idleShards, jetStream, opts.idleShards/peerIdleShare), []string{jetStream},
		func(r *row) { r.shape, r.measure = shape{fixed: true}, (*trial).idle },
		goal{metric: idleCores, tuned: atMost(0.02)},
		goal{metric: peakMemory, tuned: atMost(300)},
		goal{metric: created, against: peers(jetStream), tuned: atMost(1)},
		goal{metric: restarted, against: peers(jetStream), tuned: atMost(1)})
	add("move-large", fmt.Sprintf("moving a %d MiB shard under load", opts.moveMiB), nil, func(r *row) {
		disturbed(shape{fixed: true, spare: true, ballastMiB: opts.moveMiB}, move)(r)
		r.measure = (*trial).moveLarge
	},
		goal{metric: moveRate}, goal{metric: diskShare, tuned: atLeast(1.0 / 3)}, goal{metric: rateKept, tuned: atLeast(0.5)},
		goal{metric: moveRise}, flatMemory)
	add(steadyRow, fmt.Sprintf("steady writes for %v", opts.steady), nil,
		func(r *row) { r.measure, r.runs, r.duration = (*trial).steady, 1, opts.steady },
		goal{metric: pause, tuned: atMost(150)},
		goal{metric: drift(rate), tuned: atLeast(flatRate)},
		goal{metric: drift(peakMemory), tuned: atMost(flatSize)},
		goal{metric: drift(logSize), tuned: atMost(flatSize)})
	return rows
}

func split(ctx context.Context, c cluster) error { return c.(resharder).split(ctx) }
func move(ctx context.Context, c cluster) error  { return c.(resharder).move(ctx) }

// freezeLeader stops a process as a hung host would: its connections stay open, and it answers nothing.
func freezeLeader(ctx context.Context, c cluster) error {
	leader, err := c.(led).leader(ctx)
	if err != nil {
		return err
	}
	return leader.process.Signal(syscall.SIGSTOP)
}

func stopLeader(signal os.Signal) func(context.Context, cluster) error {
	return func(ctx context.Context, c cluster) error {
		leader, err := c.(led).leader(ctx)
		if err != nil {
			return err
		}
		return leader.stop(ctx, signal)
	}
}
