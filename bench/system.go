package main

import (
	"context"
	"fmt"
	"os/exec"
)

// subject is the system that the others are compared with, and baseline is the peer that its
// targets are mostly stated against.
const (
	subject   = "shardd"
	baseline  = "etcd"
	jetStream = "nats"
)

func allSystems() []system { return []system{sharddSystem{}, etcdSystem{}, natsSystem{}} }

// system is a replicated store that can be measured.
type system interface {
	name() string
	// settings is printed with the results.
	settings() string
	// retries is whether its client promises that a call outlasts a failover. If so, a failed call
	// fails the run; if not, it is only counted.
	retries() bool
	// build writes the server's executable to path.
	build(ctx context.Context, path string) error
	// start launches servers, which the caller stops, and returns once they take writes.
	start(ctx context.Context, servers *servers, shape shape) (cluster, error)
}

// shape is the cluster that a workload needs. It always keeps three replicas.
type shape struct {
	// shards is how many hashed shards to make, in a system that has shards. Zero leaves that to a sharder.
	shards int
	// fixed says that the system must not split or merge shards by itself.
	fixed bool
	// spare adds a fourth server, for a replica to move to, and keeps the system from filling it.
	spare bool
	// ballastMiB adds a shard of that size, which counts as the first. It holds every key that is
	// not the load's, so the probes write to it.
	ballastMiB int
	// faulty says that a server will stop, so the client must know of the others.
	faulty bool
}

// cluster is a running system, behind one client.
type cluster interface {
	// put returns once a majority has synced the write. It does not keep value.
	put(ctx context.Context, key string, value []byte) error
	// get is linearizable.
	get(ctx context.Context, key string) ([]byte, error)
	// leader returns the server that leads the first shard.
	leader(ctx context.Context) (*server, error)
	Close() error
}

// resharder is a cluster whose first shard can be split, and moved off its leader's server.
type resharder interface {
	split(ctx context.Context) error
	move(ctx context.Context) error
}

// sharder is a cluster that can have many shards.
type sharder interface {
	// create returns once each shard has a leader.
	create(ctx context.Context, shards int) error
	// awaitLeaders follows a restart, and returns once each shard has a leader again.
	awaitLeaders(ctx context.Context) error
}

// goBuild builds a command with the versions that its own module, in dir, has chosen.
func goBuild(ctx context.Context, dir, command, path string) error {
	if out, err := exec.CommandContext(ctx, "go", "-C", dir, "build", "-o", path, command).CombinedOutput(); err != nil {
		return fmt.Errorf("go build, from the bench directory: %w\n%s", err, out)
	}
	return nil
}
