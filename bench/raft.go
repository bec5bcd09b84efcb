package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/bench/load"
)

// These are what peers/raft pins; a test holds them together.
const (
	raftVersion    = "v1.7.2"
	raftWALVersion = "v0.4.0"
)

// raftSystem is hashicorp/raft with one group, or else with as many as the subject has shards.
type raftSystem struct{ many bool }

func (s raftSystem) name() string {
	if s.many {
		return manyHashicorp
	}
	return hashicorp
}

func (raftSystem) retries() bool { return false }

func (s raftSystem) settings() string {
	if s.many {
		return fmt.Sprintf("as %s, with keys hashed over %d groups. Each has its own log and connections, and one server leads them all.",
			hashicorp, defaultShards)
	}
	return "hashicorp/raft " + raftVersion + ", one group in three processes, over TCP. It has no client protocol, so its load runs in " +
		"the leader's process: it pays for no client or hop, and the load counts in its servers' CPU and memory. " +
		"Its log is raft-wal " + raftWALVersion + ", synced for each batch, behind a cache of 16,384 entries. " +
		"`MaxAppendEntries` is 1,024, the most allowed, `BatchApplyCh` is on, the leader's lease is 1 s and legacy telemetry is off. " +
		"Its state is a map in memory, with no deduplication. Snapshots come every 2 to 4 minutes, the default, so a shorter run has none."
}

func (raftSystem) build(ctx context.Context, path string) error {
	return goBuild(ctx, "peers/raft", path, ".")
}

func (s raftSystem) start(ctx context.Context, servers *servers, shape shape) (cluster, error) {
	groups := 1
	if s.many {
		groups = shape.shards
	}
	addresses, err := freeAddresses(1 + groups*replicas)
	if err != nil {
		return nil, err
	}
	control := addresses[0]
	var lists []string
	for members := range slices.Chunk(addresses[1:], replicas) {
		lists = append(lists, strings.Join(members, ","))
	}
	for i := range replicas {
		args := []string{"-index", fmt.Sprint(i), "-data", servers.dataDir(serverName(i))}
		if i == replicas-1 {
			args = append(args, "-control", control)
		}
		if err := servers.launch(serverName(i), append(args, lists...)...); err != nil {
			return nil, err
		}
	}
	var c raftCluster
	err = poll(ctx, startTimeout, func(ctx context.Context) (err error) {
		c.Remote, err = load.Dial(ctx, control)
		return err
	})
	return c, err
}

type raftCluster struct{ *load.Remote }

func (c raftCluster) driver() load.Driver { return c.Remote }
