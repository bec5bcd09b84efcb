package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/version"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	etcd "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/shardd/shardd/bench/load"
)

type etcdSystem struct{}

func (etcdSystem) name() string  { return baseline }
func (etcdSystem) retries() bool { return false }

func (etcdSystem) settings() string {
	// The server is pinned at the client's version; a test holds them together.
	return "v" + version.Version + ", one Raft group in every row. Its client talks straight to the leader, which saves a hop, " +
		"except where a server is stopped. No history is compacted, the quota is 8 GiB, and only errors are logged. " +
		"Heartbeat and election timeout are the defaults, 100 ms and 1 s, as shardd's are."
}

func (etcdSystem) build(ctx context.Context, path string) error {
	return goBuild(ctx, "peers/etcd", path, "go.etcd.io/etcd/server/v3")
}

func (etcdSystem) start(ctx context.Context, servers *servers, shape shape) (cluster, error) {
	addresses, err := freeAddresses(2 * replicas)
	if err != nil {
		return nil, err
	}
	endpoints, peers := addresses[:replicas], addresses[replicas:]
	config, scheme := etcd.Config{Endpoints: endpoints, Logger: zap.NewNop()}, "http://"
	var secure []string
	if shape.secure {
		dir, err := issueCertificate(servers.dir)
		if err != nil {
			return nil, err
		}
		files := transport.TLSInfo{
			CertFile: filepath.Join(dir, "tls.crt"), KeyFile: filepath.Join(dir, "tls.key"), TrustedCAFile: filepath.Join(dir, "ca.crt"),
		}
		if config.TLS, err = files.ClientConfig(); err != nil {
			return nil, err
		}
		scheme = "https://"
		for _, side := range []string{"--", "--peer-"} {
			secure = append(secure, side+"cert-file", files.CertFile, side+"key-file", files.KeyFile,
				side+"trusted-ca-file", files.TrustedCAFile, side+"client-cert-auth")
		}
	}
	var members []string
	for i, peer := range peers {
		members = append(members, serverName(i)+"="+scheme+peer)
	}
	for i := range replicas {
		name, clientURL, peerURL := serverName(i), scheme+endpoints[i], scheme+peers[i]
		err := servers.launch(name, append([]string{
			"--name", name, "--data-dir", servers.dataDir(name),
			"--listen-client-urls", clientURL, "--advertise-client-urls", clientURL,
			"--listen-peer-urls", peerURL, "--initial-advertise-peer-urls", peerURL,
			"--initial-cluster", strings.Join(members, ","),
			"--quota-backend-bytes", fmt.Sprint(int64(8 << 30)), "--log-level", "error",
		}, secure...)...)
		if err != nil {
			return nil, err
		}
	}
	conn, err := etcd.New(config)
	if err != nil {
		return nil, err
	}
	c := &etcdCluster{Client: conn, servers: servers, shape: shape, endpoints: endpoints}
	leader, err := c.findLeader(ctx)
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	if shape.freezes {
		// The client would go on sending calls to a server that is silent.
		conn.SetEndpoints(slices.Delete(slices.Clone(endpoints), leader, leader+1)...)
	} else if !shape.faulty {
		conn.SetEndpoints(endpoints[leader])
	}
	return c, nil
}

type etcdCluster struct {
	*etcd.Client
	servers   *servers
	shape     shape
	endpoints []string // in the order of servers
}

func (c *etcdCluster) driver() load.Driver {
	if c.shape.transactions {
		return load.NewTransactionDriver(etcdLedger{c.Client})
	}
	return load.NewDriver(c)
}

func (c *etcdCluster) Write(ctx context.Context, key string, value []byte) error {
	_, err := c.Put(ctx, key, string(value))
	return err
}

func (c *etcdCluster) Read(ctx context.Context, key string) ([]byte, error) {
	response, err := c.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	if len(response.Kvs) == 0 {
		return nil, errors.New("key not found")
	}
	return response.Kvs[0].Value, nil
}

func (c *etcdCluster) leader(ctx context.Context) (*server, error) {
	i, err := c.findLeader(ctx)
	if err != nil {
		return nil, err
	}
	return c.servers.all[i], nil
}

// findLeader waits for a server that says it leads.
func (c *etcdCluster) findLeader(ctx context.Context) (int, error) {
	for {
		for i, endpoint := range c.endpoints {
			if status, err := c.Status(ctx, endpoint); err == nil && status.Leader == status.Header.MemberId {
				return i, nil
			}
		}
		if err := sleep(ctx, pollPeriod); err != nil {
			return 0, fmt.Errorf("waiting for a leader: %w", err)
		}
	}
}
