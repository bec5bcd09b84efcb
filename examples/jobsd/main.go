// Command jobsd is an HTTP service with a node inside it: job queues, with a limit on how fast each
// is pushed to. It needs no database beside it, and three of them survive the loss of one.
//
//	go run ./examples/jobsd -data /tmp/jobs
//	curl -d 'resize cat.png' 127.0.0.1:8080/queues/images
//	curl -X POST '127.0.0.1:8080/queues/images/pop?timeout=30s'
//	curl -X DELETE '127.0.0.1:8080/queues/images/jobs/ID?attempt=1'
//
// For a cluster, give each its own -name, -data, -listen and -http, and all the same -join. Across
// hosts they need -certs too. The HTTP port checks nobody's identity.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/examples/queue"
	"github.com/shardd/shardd/examples/ratelimit"
	"github.com/shardd/shardd/machine"
	"github.com/shardd/shardd/node"
	sharddpb "github.com/shardd/shardd/proto"
)

func main() {
	var config node.Config
	flag.StringVar(&config.Name, "name", "n1", "the node's name")
	flag.StringVar(&config.Data, "data", "", "the node's directory")
	flag.StringVar(&config.Listen, "listen", "127.0.0.1:7401", "the address for other nodes and shardctl")
	flag.StringVar(&config.Certs, "certs", "", "a directory of certificates for that address")
	flag.Func("join", "every node's -listen address, with commas between", func(list string) error {
		config.Join = strings.Fields(strings.ReplaceAll(list, ",", " "))
		return nil
	})
	address := flag.String("http", "127.0.0.1:8080", "the address to serve the queues on")
	var limit ratelimit.Limit
	flag.IntVar(&limit.Burst, "burst", 1000, "how many pushes a queue takes at once")
	flag.DurationVar(&limit.Every, "every", 10*time.Millisecond, "how often it takes one after that")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *address)
	if err == nil {
		err = run(ctx, config, limit, listener)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "jobsd:", err)
		os.Exit(1)
	}
}

// run serves until ctx ends or the node fails, and closes the listener.
func run(ctx context.Context, config node.Config, limit ratelimit.Limit, listener net.Listener) (err error) {
	defer listener.Close()
	if err := limit.Check(); err != nil {
		return err
	}
	config.Machines = []*machine.Machine{queue.Machine, ratelimit.Machine}
	n, err := node.Start(ctx, config)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, n.Close()) }()

	// Every instance does this at every start. Only the first time changes anything.
	c := n.Client()
	if _, err := c.Admin().Init(ctx, client.InitOptions{Nodes: len(config.Join)}); err != nil {
		return err
	}
	for _, m := range config.Machines {
		if err := c.Admin().EnsureSpace(ctx, &sharddpb.CreateSpaceRequest{Name: m.Name(), Machine: m.Name(), Hash: 4}); err != nil {
			return err
		}
	}

	s := service{queues: c.Space(queue.Machine.Name()), buckets: c.Space(ratelimit.Machine.Name()), limit: limit}
	server := &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: patience,
		BaseContext:       func(net.Listener) context.Context { return ctx }, // so that waiting pops end with it
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	slog.Info("serving queues", "http", listener.Addr())
	select {
	case err = <-failed:
	case <-n.Done():
	case <-ctx.Done():
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	return errors.Join(err, server.Shutdown(closing))
}
