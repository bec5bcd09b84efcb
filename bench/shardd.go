package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

const spaceName = "bench"

type sharddSystem struct{}

func (sharddSystem) name() string  { return subject }
func (sharddSystem) retries() bool { return true }

func (sharddSystem) settings() string {
	return "this checkout, with its defaults and the built-in kv machine. Commands apply exactly once. " +
		"A move adds a fourth server, and takes a shard off its leader's."
}

func (sharddSystem) build(ctx context.Context, path string) error {
	return goBuild(ctx, "..", "./cmd/shardd", path)
}

func (sharddSystem) start(ctx context.Context, servers *servers, shape shape) (cluster, error) {
	nodes := replicas
	if shape.spare {
		nodes++
	}
	addresses, err := freeAddresses(nodes)
	if err != nil {
		return nil, err
	}
	for i, address := range addresses {
		name := serverName(i)
		err := servers.launch(name, "serve", "--name", name, "--data", servers.dataDir(name),
			"--listen", address, "--join", strings.Join(addresses, ","))
		if err != nil {
			return nil, err
		}
	}
	conn, err := client.Dial(ctx, client.Config{Endpoints: addresses})
	if err != nil {
		return nil, err
	}
	c := &sharddCluster{Client: conn, servers: servers, store: kv.NewStore(conn.Space(spaceName))}
	if err := c.createSpace(ctx, nodes, shape.shards); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

type sharddCluster struct {
	*client.Client
	servers *servers
	store   *kv.Store
}

func (c *sharddCluster) createSpace(ctx context.Context, nodes, shards int) error {
	if _, err := c.Admin().Init(ctx, nodes); err != nil {
		return err
	}
	return await(ctx, c, c.Admin().CreateSpace, &sharddpb.CreateSpaceRequest{Name: spaceName, Replicas: replicas, Hash: uint32(shards)})
}

func (c *sharddCluster) put(ctx context.Context, key string, value []byte) error {
	_, err := c.store.Put(ctx, key, value)
	return err
}

func (c *sharddCluster) get(ctx context.Context, key string) ([]byte, error) {
	entry, err := c.store.Get(ctx, key)
	return entry.Value, err
}

func (c *sharddCluster) leader(ctx context.Context) (*server, error) {
	shard, err := c.firstShard(ctx)
	if err != nil {
		return nil, err
	}
	return c.servers.named(shard.Leader)
}

func (c *sharddCluster) split(ctx context.Context) error {
	shard, err := c.firstShard(ctx)
	if err != nil {
		return err
	}
	return await(ctx, c, c.Admin().Split, &sharddpb.SplitRequest{Shard: shard.Id})
}

func (c *sharddCluster) move(ctx context.Context) error {
	shard, err := c.firstShard(ctx)
	if err != nil {
		return err
	}
	for _, spare := range c.servers.all {
		if !slices.Contains(shard.Voters, spare.name) {
			return await(ctx, c, c.Admin().Move, &sharddpb.MoveRequest{Shard: shard.Id, From: shard.Leader, To: spare.name})
		}
	}
	return fmt.Errorf("shard %d is on every server already", shard.Id)
}

func (c *sharddCluster) firstShard(ctx context.Context) (*sharddpb.ShardStatus, error) {
	shards, err := c.Admin().Shards(ctx, &sharddpb.ListShardsRequest{Space: spaceName})
	if err != nil {
		return nil, err
	}
	if len(shards) == 0 || shards[0].Leader == "" {
		return nil, errors.New("the first shard has no leader")
	}
	return shards[0], nil
}

// await starts an operation and waits for it to end.
func await[R any](ctx context.Context, c *sharddCluster, start func(context.Context, R) (*sharddpb.Operation, error), request R) error {
	op, err := start(ctx, request)
	if err != nil {
		return err
	}
	_, err = c.Admin().Wait(ctx, op.Id, nil)
	return err
}
