package main

import (
	"context"
	"fmt"
	"os/exec"
	"strings"

	"github.com/shardd/shardd/bench/load"
)

// subject is the system that the others are compared with, and baseline is the peer that its
// targets are mostly stated against. A name with a dash is another layout of the server before the dash.
const (
	subject       = "shardd"
	baseline      = "etcd"
	jetStream     = "nats"
	manyStreams   = "nats-16"
	hashicorp     = "raft"
	manyHashicorp = "raft-16"
	bareStream    = "grpc"
	bareDisk      = "disk"
)

func allSystems() []system {
	return []system{
		sharddSystem{}, etcdSystem{}, natsSystem{}, natsSystem{many: true}, raftSystem{}, raftSystem{many: true},
		streamSystem{}, diskSystem{},
	}
}

// system is what can be measured: a replicated store, or a physical limit.
type system interface {
	name() string
	// settings is printed with the results.
	settings() string
	// retries is whether its client promises that a call outlasts a failover or an overload. If so, a
	// failed call always fails the run.
	retries() bool
	// build writes the server's executable to path.
	build(ctx context.Context, path string) error
	// start launches servers, which the caller stops, and returns once they take writes.
	start(ctx context.Context, servers *servers, shape shape) (cluster, error)
}

func binaryName(s system) string {
	name, _, _ := strings.Cut(s.name(), "-")
	return name
}

// stores is false for a physical limit, which keeps nothing to read back.
func stores(s system) bool { return s.name() != bareStream && s.name() != bareDisk }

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
	// freezes says that the server will not close its connections either.
	freezes bool
	// secure puts mutual TLS on every connection.
	secure bool
	// documents keeps values in a user's JSON machine.
	documents bool
	// transactions makes each call a transfer between two keys, in one transaction.
	transactions bool
	// messages makes each call a transfer too, by a command on one key that sends a message to the other.
	messages bool
	// keepsChanges has the system keep its changes for readers, which etcd always does.
	keepsChanges bool
	// idleShards is how many more shards an archiver makes, which get no calls.
	idleShards int
}

// transfers is whether the load moves amounts between keys, instead of writing values.
func (s shape) transfers() bool { return s.transactions || s.messages }

// cluster is a running system, behind one client.
type cluster interface {
	driver() load.Driver
	Close() error
}

// led is a cluster that knows which server leads its first shard.
type led interface {
	leader(ctx context.Context) (*server, error)
}

// resharder is a cluster whose first shard can be split, and moved off its leader's server.
type resharder interface {
	split(ctx context.Context) error
	move(ctx context.Context) error
}

// archiver is a cluster that can be backed up while it serves.
type archiver interface {
	// createIdle makes the shape's idle shards, and returns once each has a leader.
	createIdle(ctx context.Context) error
	// backUp returns once a copy of every shard is durable.
	backUp(ctx context.Context) error
}

// sharder is a cluster that can have many shards.
type sharder interface {
	// create returns once each shard has a leader.
	create(ctx context.Context, shards int) error
	// awaitLeaders follows a restart, and returns once each shard has a leader again.
	awaitLeaders(ctx context.Context) error
}

// goBuild builds a command, given as a package or as files, with the versions that the module in dir has chosen.
func goBuild(ctx context.Context, dir, path string, command ...string) error {
	args := append([]string{"-C", dir, "build", "-o", path}, command...)
	build := exec.CommandContext(ctx, "go", args...)
	build.Env = append(build.Environ(), "CGO_ENABLED=0") // as each of these systems is released
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("go build, from the bench directory: %w\n%s", err, out)
	}
	return nil
}
