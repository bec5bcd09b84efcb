package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/shardd/shardd/bench/load"
)

const (
	// natsVersion is what peers/nats pins; a test holds them together.
	natsVersion = "v2.15.3"
	// natsCallTimeout is the client's own default, which it applies only if a context has no deadline.
	natsCallTimeout = 5 * time.Second
	// natsAskTimeout is short because a request that meets an election is never answered.
	natsAskTimeout = time.Second
	// natsAskers is how many streams are made, or asked for their leader, at a time.
	natsAskers = 32
)

const natsConfig = `server_name: %s
listen: %s
jetstream { store_dir: %q, sync_interval: always }
cluster { name: bench, listen: %s, routes: [nats://%s] }
`

// natsSystem has one stream under load, or else as many as the subject has shards.
type natsSystem struct{ many bool }

func (s natsSystem) name() string {
	if s.many {
		return manyStreams
	}
	return jetStream
}

func (natsSystem) retries() bool { return false }

func (s natsSystem) settings() string {
	if s.many {
		return fmt.Sprintf("as %s, with keys hashed over %d streams. Its client talks to the first one's leader.", jetStream, defaultShards)
	}
	return "JetStream " + natsVersion + " with `sync_interval: always` and file streams of three replicas. " +
		"Under load it has one stream, with a subject for each key, no limits and no deduplication. " +
		"Its client talks straight to the leader, or to a server that stays up where one is stopped. " +
		"Its heartbeat of 1 s and election timeout of 4 to 9 s cannot be set."
}

func (natsSystem) build(ctx context.Context, path string) error {
	return goBuild(ctx, "peers/nats", path, "github.com/nats-io/nats-server/v2")
}

func (s natsSystem) start(ctx context.Context, servers *servers, shape shape) (cluster, error) {
	addresses, err := freeAddresses(2 * replicas)
	if err != nil {
		return nil, err
	}
	endpoints, routes := addresses[:replicas], addresses[replicas:]
	for i := range replicas {
		name := serverName(i)
		dir := servers.dataDir(name)
		config := fmt.Sprintf(natsConfig, name, endpoints[i], dir, routes[i], strings.Join(routes, ", nats://"))
		if err := os.WriteFile(dir+".conf", []byte(config), 0o600); err != nil {
			return nil, err
		}
		if err := servers.launch(name, "--config", dir+".conf"); err != nil {
			return nil, err
		}
	}
	c := &natsCluster{servers: servers, faulty: shape.faulty}
	streams := shape.shards
	if !s.many {
		streams = min(streams, 1)
	}
	if err := c.prepare(ctx, endpoints, streams); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

type natsCluster struct {
	servers *servers
	faulty  bool
	conn    *nats.Conn
	js      jetstream.JetStream
	streams []jetstream.Stream
}

func (c *natsCluster) prepare(ctx context.Context, endpoints []string, streams int) error {
	if err := c.connect(ctx, endpoints[0]); err != nil || streams == 0 {
		return err
	}
	if err := c.create(ctx, streams); err != nil {
		return err
	}
	leader, err := c.leader(ctx)
	if err != nil {
		return err
	}
	i := slices.Index(c.servers.all, leader)
	if c.faulty {
		i = (i + 1) % replicas
	}
	if err := c.connect(ctx, endpoints[i]); err != nil {
		return err
	}
	return c.create(ctx, streams) // They exist, and this binds them to the new connection.
}

// connect returns once JetStream has a leader of its own.
func (c *natsCluster) connect(ctx context.Context, endpoint string) (err error) {
	c.conn.Close()
	c.conn, err = nats.Connect(endpoint, nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1),
		nats.ReconnectWait(pollPeriod), nats.ReconnectJitter(0, 0))
	if err != nil {
		return err
	}
	if c.js, err = jetstream.New(c.conn); err != nil {
		return err
	}
	return poll(ctx, natsAskTimeout, func(ctx context.Context) error {
		_, err := c.js.AccountInfo(ctx)
		return err
	})
}

func (c *natsCluster) create(ctx context.Context, shards int) error {
	c.streams = make([]jetstream.Stream, shards)
	return c.eachStream(ctx, natsCallTimeout, func(ctx context.Context, i int) (err error) {
		name := fmt.Sprint("s", i)
		c.streams[i], err = c.js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{name + ".*"}, Replicas: replicas})
		return err
	})
}

func (c *natsCluster) awaitLeaders(ctx context.Context) error {
	return c.eachStream(ctx, natsAskTimeout, func(ctx context.Context, i int) error {
		_, err := c.leaderOf(ctx, i)
		return err
	})
}

// eachStream repeats f for each stream until it succeeds.
func (c *natsCluster) eachStream(ctx context.Context, timeout time.Duration, f func(context.Context, int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(natsAskers)
	for i := range c.streams {
		group.Go(func() error { return poll(ctx, timeout, func(ctx context.Context) error { return f(ctx, i) }) })
	}
	return group.Wait()
}

func (c *natsCluster) leaderOf(ctx context.Context, stream int) (*server, error) {
	info, err := c.streams[stream].Info(ctx)
	if err != nil {
		return nil, err
	}
	if info.Cluster == nil || info.Cluster.Leader == "" {
		return nil, fmt.Errorf("stream %s has no leader", info.Config.Name)
	}
	return c.servers.named(info.Cluster.Leader)
}

func (c *natsCluster) leader(ctx context.Context) (*server, error) { return c.leaderOf(ctx, 0) }

func (c *natsCluster) locate(key string) (stream jetstream.Stream, subject string) {
	stream = c.streams[crc32.ChecksumIEEE([]byte(key))%uint32(len(c.streams))]
	return stream, stream.CachedInfo().Config.Name + "." + key
}

func (c *natsCluster) driver() load.Driver { return load.NewDriver(c) }

func (c *natsCluster) Write(ctx context.Context, key string, value []byte) error {
	if c.faulty {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, natsCallTimeout)
		defer cancel()
	}
	_, subject := c.locate(key)
	_, err := c.js.Publish(ctx, subject, value)
	return err
}

// Read asks the stream's leader. It serves only to read back, so it may try again.
func (c *natsCluster) Read(ctx context.Context, key string) (value []byte, err error) {
	ctx, cancel := context.WithTimeout(ctx, recoveryTimeout)
	defer cancel()
	stream, subject := c.locate(key)
	err = poll(ctx, natsCallTimeout, func(ctx context.Context) error {
		message, err := stream.GetLastMsgForSubject(ctx, subject)
		if err == nil {
			value = message.Data
		}
		return err
	})
	return value, err
}

func (c *natsCluster) Close() error {
	c.conn.Close()
	return nil
}
