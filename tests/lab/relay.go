//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// deploy/lab.yml has these ports too.
	controlPort    = 7500
	firstRelayPort = 7501
	nodePort       = 7401

	relayDialTimeout = time.Second
	// maxHeldReads bounds what one direction of a connection holds. Past it the sender blocks.
	maxHeldReads = 1024
	// faultPoll is how often held bytes look for the end of their fault.
	faultPoll = 5 * time.Millisecond
)

// fault is the state of all of one node's links to the others.
type fault struct {
	Isolated bool
	Delay    time.Duration
}

// faults is by the node's name.
type faults map[string]fault

// relay stands between the nodes, each of which advertises one of its ports. Unlike netem and
// packet filters it needs no privilege, and nothing of the kernel. Like TCP it never loses part of
// a stream: what meets a cut link waits until that heals.
type relay struct {
	faults atomic.Pointer[faults]
}

// serveRelay leaves its goroutines to the end of the process, which follows.
func serveRelay(ctx context.Context) error {
	var r relay
	r.faults.Store(&faults{})
	servers, ctx := errgroup.WithContext(ctx)
	for i, node := range nodes {
		servers.Go(func() error { return r.serve(ctx, firstRelayPort+i, node) })
	}
	servers.Go(func() error { return http.ListenAndServe(fmt.Sprint(":", controlPort), &r) })
	<-ctx.Done()
	return context.Cause(ctx)
}

// ServeHTTP replaces the faults.
func (r *relay) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var next faults
	if request.Method != http.MethodPut || json.NewDecoder(http.MaxBytesReader(w, request.Body, 4096)).Decode(&next) != nil {
		http.Error(w, "PUT the faults, in JSON", http.StatusBadRequest)
		return
	}
	r.faults.Store(&next)
}

func (r *relay) serve(ctx context.Context, port int, to string) error {
	listener, err := net.Listen("tcp", fmt.Sprint(":", port))
	for err == nil {
		var caller net.Conn
		caller, err = listener.Accept()
		if err == nil {
			go r.carry(ctx, caller, to)
		}
	}
	return err
}

func (r *relay) carry(ctx context.Context, caller net.Conn, to string) {
	defer caller.Close()
	ctx, cancel := context.WithTimeout(ctx, relayDialTimeout)
	defer cancel()
	from, err := nodeAt(ctx, caller.RemoteAddr())
	if err != nil {
		log.Print(err) // No fault could be applied to it, so it does not pass.
		return
	}
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", fmt.Sprintf("%s.test:%d", to, nodePort))
	if err != nil {
		return // It is down.
	}
	var both sync.WaitGroup
	both.Go(func() { r.pump(callee, caller, from, to) })
	both.Go(func() { r.pump(caller, callee, from, to) })
	both.Wait()
}

// nodeAt asks Docker's DNS, which answers "CONTAINER.NETWORK.". A container's name ends with its node's.
func nodeAt(ctx context.Context, address net.Addr) (string, error) {
	host, _, _ := net.SplitHostPort(address.String())
	names, err := net.DefaultResolver.LookupAddr(ctx, host)
	for _, name := range names {
		container, _, _ := strings.Cut(name, ".")
		if i := slices.IndexFunc(nodes, func(node string) bool { return strings.HasSuffix(container, "-"+node) }); i >= 0 {
			return nodes[i], nil
		}
	}
	return "", fmt.Errorf("%s is no node: its names are %q, with error %v", host, names, err)
}

// pump copies src to dst across the link between nodes a and b, and then closes dst. The end of src
// crosses the link as its bytes do.
func (r *relay) pump(dst, src net.Conn, a, b string) {
	type read struct {
		data []byte
		at   time.Time
	}
	held := make(chan read, maxHeldReads)
	var reader sync.WaitGroup
	reader.Go(func() {
		defer close(held)
		buffer := make([]byte, 32<<10)
		for {
			n, err := src.Read(buffer)
			held <- (read{slices.Clone(buffer[:n]), time.Now()})
			if err != nil {
				return
			}
		}
	})
	for next := range held {
		for !r.passes(a, b, next.at) {
			time.Sleep(faultPoll)
		}
		_, _ = dst.Write(next.data) // The other direction sees a broken connection, and closes src.
	}
	reader.Wait()
	_ = dst.Close()
}

func (r *relay) passes(a, b string, sent time.Time) bool {
	f := *r.faults.Load()
	return a == b || !f[a].Isolated && !f[b].Isolated && time.Since(sent) >= max(f[a].Delay, f[b].Delay)
}
