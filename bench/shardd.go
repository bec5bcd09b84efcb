package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/bench/load"
	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/machine/kv"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	loadSpace    = "bench"
	ballastSpace = "ballast"
	// neverSplitBytes is a size that no shard reaches.
	neverSplitBytes uint64 = 1 << 50
)

type sharddSystem struct{}

func (sharddSystem) name() string  { return subject }
func (sharddSystem) retries() bool { return true }

func (sharddSystem) settings() string {
	return "this checkout, with its defaults and, but for the rows for JSON, transactions and messages, the built-in kv machine. " +
		"Commands apply exactly once, and replicas are checked for divergence. " +
		"A move adds a fourth server, and takes a shard off its leader's. " +
		"The rows for one shard, a split, idle shards, moves and backups need a fixed layout, " +
		"so their spaces are set never to split or merge by themselves. " +
		"The moves also turn the balancer off, or it would fill the fourth server first."
}

func (sharddSystem) build(ctx context.Context, path string) error {
	return goBuild(ctx, "..", path, "bench/daemon.go", "bench/orders.go", "bench/ledger.go")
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
	var certs string
	if shape.secure {
		if certs, err = issueCertificate(servers.dir); err != nil {
			return nil, err
		}
	}
	for i, address := range addresses {
		name := serverName(i)
		args := []string{"serve", "--name", name, "--data", servers.dataDir(name), "--listen", address, "--join", strings.Join(addresses, ",")}
		if shape.secure {
			args = append(args, "--certs", certs)
		}
		if err := servers.launch(name, args...); err != nil {
			return nil, err
		}
	}
	conn, err := client.Dial(ctx, client.Config{Endpoints: addresses, Certs: certs})
	if err != nil {
		return nil, err
	}
	c := &sharddCluster{
		Client: conn, servers: servers, shape: shape,
		hashed: kv.NewStore(conn.Space(loadSpace)), ballast: kv.NewStore(conn.Space(ballastSpace)),
	}
	if err := c.prepare(ctx, nodes); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

type sharddCluster struct {
	*client.Client
	servers         *servers
	shape           shape
	hashed, ballast *kv.Store
}

func (c *sharddCluster) prepare(ctx context.Context, nodes int) error {
	if _, err := c.Admin().Init(ctx, client.InitOptions{Nodes: nodes}); err != nil {
		return err
	}
	if c.shape.spare {
		if err := await(ctx, c, c.Admin().SetBalancer, &sharddpb.SetBalancerRequest{On: new(false)}); err != nil {
			return err
		}
	}
	if c.shape.ballastMiB > 0 {
		if err := c.createSpace(ctx, ballastSpace, 1); err != nil {
			return err
		}
	}
	if c.shape.shards == 0 {
		return nil
	}
	return c.create(ctx, c.shape.shards)
}

func (c *sharddCluster) create(ctx context.Context, shards int) error {
	return c.createSpace(ctx, loadSpace, shards)
}

func (c *sharddCluster) createSpace(ctx context.Context, name string, shards int) error {
	request := &sharddpb.CreateSpaceRequest{Name: name, Replicas: replicas, Hash: uint32(shards)}
	if c.shape.documents || c.shape.transfers() {
		request.Machine = ordersName
	}
	if c.shape.keepsChanges {
		request.KeepChangesMs = uint64((24 * time.Hour).Milliseconds())
	}
	creation, err := c.Admin().CreateSpace(ctx, request)
	if err == nil && c.shape.fixed {
		// Before the wait, or the first of many empty shards could merge while the last are being made.
		err = await(ctx, c, c.Admin().SetSpace, &sharddpb.SetSpaceRequest{
			Name: name, SplitBytes: new(neverSplitBytes), SplitRate: new(uint64(0)), MergeBytes: new(uint64(0)),
		})
	}
	if err == nil {
		_, err = c.Admin().Wait(ctx, creation.Id, nil)
	}
	return err
}

// awaitLeaders can trust the controller, which keeps what it knows of leaders only in memory.
func (c *sharddCluster) awaitLeaders(ctx context.Context) error {
	return poll(ctx, startTimeout, func(ctx context.Context) error {
		status, err := c.Admin().Status(ctx)
		if err == nil && !status.Healthy {
			err = errors.New(strings.Join(status.Problems, "; "))
		}
		return err
	})
}

func (c *sharddCluster) storeOf(key string) *kv.Store {
	if c.shape.ballastMiB > 0 && !strings.HasPrefix(key, loadPrefix) {
		return c.ballast
	}
	return c.hashed
}

func (c *sharddCluster) driver() load.Driver {
	switch space := c.Space(loadSpace); {
	case c.shape.documents:
		return load.NewDriver(orderStore{space})
	case c.shape.transactions:
		return load.NewTransactionDriver(transactionLedger{c.Client, loadSpace, space})
	case c.shape.messages:
		return load.NewMessageDriver(messageLedger{space})
	default:
		return load.NewDriver(c)
	}
}

func (c *sharddCluster) Write(ctx context.Context, key string, value []byte) error {
	_, err := c.storeOf(key).Put(ctx, key, value)
	return err
}

func (c *sharddCluster) Read(ctx context.Context, key string) ([]byte, error) {
	entry, err := c.storeOf(key).Get(ctx, key)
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
	space := loadSpace
	if c.shape.ballastMiB > 0 {
		space = ballastSpace
	}
	shards, err := c.Admin().Shards(ctx, &sharddpb.ListShardsRequest{Space: space})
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
