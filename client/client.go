package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/shardd/shardd/internal/calling"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/route/pager"
	sharddpb "github.com/shardd/shardd/proto"
)

// Config says which cluster to reach.
type Config struct {
	// Endpoints are the host:port addresses of some of the cluster's nodes. One that is up is
	// enough, since the client learns of the others from it. If the addresses that they advertise
	// are of no use from here, as behind forwarded ports, list every node.
	Endpoints []string
	// Node, if set, names the one node to ask. It answers queries and Admin's reads from what it
	// holds itself. This is for looking into a node: calls are not batched, and a command whose
	// answer is lost is not retried.
	Node string
	// Certs is a directory with ca.crt, tls.crt and tls.key, for a cluster that uses TLS. It is read
	// again for each connection, so the files can be renewed in place.
	Certs string
}

// Client is a connection to one cluster. It refuses to talk to another and, once it has reached a
// node that a recovery kept, to the nodes that the recovery gave up as lost.
type Client struct {
	directory *directory
	loops     loops
	// only is the node that Config.Node names, or nil.
	only *sharddpb.Node

	// life ends at Close.
	life    context.Context
	end     context.CancelCauseFunc
	closing sync.Once
}

// Dial returns a client once an endpoint answers, even if its cluster is not yet initialised. It gives
// the other nodes up to 750 ms to answer too, and fails if the endpoints are of two clusters.
//
// Since a cluster may be starting, it keeps trying until ctx ends, unless certificates stand in the
// way at every endpoint that is up. ctx does not limit the client's life.
func Dial(ctx context.Context, config Config) (*Client, error) {
	endpoints, err := parseEndpoints(config.Endpoints)
	if err != nil {
		return nil, err
	}
	local := calling.LocalFrom(ctx)
	if local == nil {
		local = &calling.Local{}
	}
	dialer, err := newDialer(config, local)
	if err != nil {
		return nil, err
	}
	c := &Client{directory: newDirectory(endpoints, dialer, local.Node != 0)}
	c.only, err = c.directory.contact(ctx, strings.TrimSpace(config.Node))
	if err != nil {
		c.directory.close()
		return nil, err
	}
	c.life, c.end = context.WithCancelCause(context.Background())
	for range loopsFor(runtime.GOMAXPROCS(0)) {
		c.loops = append(c.loops, startLoop(c.life, c.directory, local, inject.ClockOffset(ctx)))
	}
	pager.Share(ctx, c.loops.call)
	return c, nil
}

func parseEndpoints(given []string) ([]string, error) {
	var endpoints []string
	for _, endpoint := range given {
		endpoint = strings.TrimSpace(endpoint)
		if endpoint == "" || slices.Contains(endpoints, endpoint) {
			continue
		}
		_, port, err := net.SplitHostPort(endpoint)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil {
			return nil, fmt.Errorf("endpoint %q is not a host and port: write it like 127.0.0.1:7401", endpoint)
		}
		endpoints = append(endpoints, endpoint)
	}
	if len(endpoints) == 0 {
		return nil, errors.New("no endpoints: give the address of at least one node, like 127.0.0.1:7401")
	}
	return endpoints, nil
}

// Close fails the calls that are under way, and returns once the client's goroutines have ended.
// It waits up to 250 ms for shards to drop the large results that they keep for its retries. It may
// be called more than once.
func (c *Client) Close() error {
	c.closing.Do(func() {
		c.end(errClosed)
		c.loops.close()
		c.directory.close()
	})
	return nil
}

// Space returns a handle on the space of that name. It asks the cluster nothing until it is used.
func (c *Client) Space(name string) *Space { return &Space{client: c, name: name} }

// Admin returns a handle that inspects and changes the cluster.
func (c *Client) Admin() *Admin { return &Admin{client: c} }

// bound returns a context that also ends when the client is closed.
func (c *Client) bound(ctx context.Context) (context.Context, func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	if c.life.Err() != nil {
		cancel(errClosed)
	}
	stop := context.AfterFunc(c.life, func() { cancel(errClosed) })
	return ctx, func() {
		stop()
		cancel(nil)
	}
}
