package main

import (
	"context"
	"hash/crc32"
	"os"
	"time"

	"github.com/hashicorp/raft"
	wal "github.com/hashicorp/raft-wal"
)

// The benchmark prints these settings: keep bench/raft.go true to them.
const (
	// batchEntries is the most that the library allows.
	batchEntries = 1024
	// cachedEntries spares the leader from reading back the entries that it sends.
	cachedEntries = 16384
	pooledConns   = 3
	ioTimeout     = 10 * time.Second
)

type group struct {
	raft  *raft.Raft
	table *table
}

// openGroup starts one member. Only the founder knows the others at first, so only it can be elected.
func openGroup(dir string, addresses []string, self int, founder bool) (*group, error) {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(addresses[self])
	config.MaxAppendEntries, config.BatchApplyCh = batchEntries, true
	config.LeaderLeaseTimeout = config.HeartbeatTimeout // or a busy leader steps down too readily
	config.LogLevel, config.NoLegacyTelemetry = "error", true

	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	disk, err := wal.Open(dir)
	if err != nil {
		return nil, err
	}
	entries, err := raft.NewLogCache(cachedEntries, disk)
	if err != nil {
		return nil, err
	}
	snapshots, err := raft.NewFileSnapshotStore(dir, 1, os.Stderr)
	if err != nil {
		return nil, err
	}
	transport, err := raft.NewTCPTransport(addresses[self], nil, pooledConns, ioTimeout, os.Stderr)
	if err != nil {
		return nil, err
	}
	g := &group{table: &table{values: map[string][]byte{}}}
	if g.raft, err = raft.NewRaft(config, g.table, entries, disk, snapshots, transport); err != nil || !founder {
		return g, err
	}
	var members raft.Configuration
	for _, address := range addresses {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(address), Address: raft.ServerAddress(address)})
	}
	return g, g.raft.BootstrapCluster(members).Error()
}

// store hashes keys over groups, all of which this server leads.
type store []*group

func (s store) groupOf(key string) *group { return s[crc32.ChecksumIEEE([]byte(key))%uint32(len(s))] }

func (s store) Write(_ context.Context, key string, value []byte) error {
	return s.groupOf(key).raft.Apply(encodePut(key, value), 0).Error()
}

// Read goes through the log. It serves only to read back.
func (s store) Read(_ context.Context, key string) ([]byte, error) {
	g := s.groupOf(key)
	if err := g.raft.Barrier(0).Error(); err != nil {
		return nil, err
	}
	return g.table.get(key), nil
}
