package main

import (
	"context"
	"fmt"
	"os"
	"slices"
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
	// peers is the systems that run it beside the subject.
	peers   []string
	shape   shape
	workers int
	reads   bool
	// disturb, if set, is run under load, and is what is measured.
	disturb func(context.Context, cluster) error
	// idleShards, if set, is how many shards to make and leave alone, in place of a load.
	idleShards int

	goals []goal
}

func (r row) runsOn(s system) bool { return s.name() == subject || slices.Contains(r.peers, s.name()) }

func allRows(opts *options) []row {
	n := opts.workers
	etcdOnly, allPeers := []string{baseline}, []string{baseline, jetStream}
	hashed, faulty := shape{shards: defaultShards}, shape{shards: defaultShards, faulty: true}
	shortPause := []goal{{pause, pauseWithin(time.Second), atMostTimesCell(0.15, cell{"kill", baseline}, baseline+"'s failover")}}
	shardMove := func(id string, mib int, goals ...goal) row {
		return row{
			id: id, title: fmt.Sprintf("moving a %d MiB shard under load", mib), workers: n, disturb: move, goals: goals,
			shape: shape{shards: defaultShards, fixed: true, spare: true, ballastMiB: mib},
		}
	}
	return []row{
		{id: "writes", title: "writes", peers: allPeers, shape: hashed, workers: n, goals: []goal{
			{rate, atLeastTimes(5, baseline), both(atLeastTimes(15, baseline), atLeastTimes(2.5, jetStream))},
			{metric: p99, tuned: atMostTimes(0.25, baseline)},
		}},
		{
			id: "one-shard", title: "writes, one shard", peers: etcdOnly, shape: shape{shards: 1, fixed: true}, workers: n,
			goals: []goal{{rate, atLeastTimes(5, baseline), atLeastTimes(15, baseline)}},
		},
		{
			id: "one-outstanding", title: "writes, one outstanding", peers: etcdOnly, shape: hashed, workers: 1,
			goals: []goal{{p50, atMostTimes(1, baseline), atMostTimes(0.7, baseline)}},
		},
		{
			id: "reads", title: "linearizable reads", peers: etcdOnly, shape: hashed, workers: n, reads: true,
			goals: []goal{{rate, atLeastTimes(5, baseline), atLeastTimes(12, baseline)}},
		},
		{
			id: "kill", title: "`kill -9` of a leader's node", peers: allPeers, shape: faulty, workers: n,
			disturb: stopLeader(os.Kill), goals: []goal{{pause, atMostTimes(1, baseline), atMostTimes(0.2, baseline)}},
		},
		{
			id: "sigterm", title: "SIGTERM of a leader's node", peers: allPeers, shape: faulty, workers: n,
			disturb: stopLeader(syscall.SIGTERM), goals: shortPause,
		},
		{id: "split", title: "a split", shape: shape{shards: defaultShards, fixed: true}, workers: n, disturb: split, goals: shortPause},
		{id: "move", title: "a move", shape: shape{shards: defaultShards, fixed: true, spare: true}, workers: n, disturb: move, goals: shortPause},
		{
			id: "idle", title: fmt.Sprintf("%d idle shards (%s: %d)", opts.idleShards, jetStream, opts.idleShards/peerIdleShare),
			peers: []string{jetStream}, shape: shape{fixed: true}, idleShards: opts.idleShards, goals: []goal{
				{metric: idleCores, tuned: atMost(0.02, "0.02")},
				{metric: peakMemory, tuned: atMost(300, "300 MiB")},
				{metric: created, tuned: atMostTimes(1, jetStream)},
				{metric: restarted, tuned: atMostTimes(1, jetStream)},
			},
		},
		shardMove("move-small", opts.smallShardMiB, goal{metric: peakMemory}),
		shardMove("move-large", opts.largeShardMiB,
			goal{metric: peakMemory, first: atMostTimesCell(flatMemory, cell{"move-small", subject}, "the smaller shard's")},
			goal{metric: moveRate},
			goal{metric: diskShare, tuned: atLeast(1.0/3, "a third")},
			goal{metric: rateKept, tuned: atLeast(0.5, "half")},
		),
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
