package client

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
)

// refusedPatience is how long the other endpoints get to answer, once certificates have stood in
// the way at one. The fault may be that node's alone.
const refusedPatience = 3 * time.Second

// greeting is how one hello to an endpoint went.
type greeting struct {
	endpoint int
	peer     peer
	err      error
}

// contact greets all the endpoints at once, over and over, until one answers. If name is set, the
// answer must say where that node is, and contact returns it.
func (d *directory) contact(ctx context.Context, name string) (*sharddpb.Node, error) {
	var greeters sync.WaitGroup
	defer greeters.Wait()
	greeting, stop := context.WithCancel(ctx)
	defer stop()
	greetings := d.greetAll(greeting, &greeters)

	causes := make(failures, len(d.endpoints))
	for i, address := range d.endpoints {
		causes[i] = fmt.Errorf("%s does not answer", address)
	}
	heard := map[int]bool{}
	var (
		unknown error
		// impatience starts when a certificate is first refused.
		impatience <-chan time.Time
	)
	for unknown == nil || len(heard) < len(d.endpoints) {
		select {
		case <-ctx.Done():
			if unknown != nil {
				return nil, unknown
			}
			return nil, fmt.Errorf("no shardd node answers: %w (%w)", causes, ended(ctx))
		case <-impatience:
			return nil, cmp.Or(unknown, error(causes))
		case g := <-greetings:
			heard[g.endpoint] = true
			if g.err != nil {
				causes[g.endpoint] = g.err
				if !slices.ContainsFunc(causes, func(err error) bool { return codeOf(err) != refusal.Unauthenticated }) {
					return nil, causes
				}
				if impatience == nil && codeOf(g.err) == refusal.Unauthenticated {
					impatience = time.After(refusedPatience)
				}
				continue
			}
			if name == "" {
				return nil, nil
			}
			node, err := g.peer.find(name)
			if err == nil {
				return node, nil
			}
			unknown = err
		}
	}
	return nil, unknown
}

// greetAll keeps a hello going to each endpoint until it answers or ctx ends.
func (d *directory) greetAll(ctx context.Context, greeters *sync.WaitGroup) <-chan greeting {
	greetings := make(chan greeting)
	for i, address := range d.endpoints {
		greeters.Go(func() {
			var wait backoff
			for {
				p, err := d.greet(ctx, address)
				if err != nil && expired(ctx) {
					return
				}
				select {
				case greetings <- greeting{endpoint: i, peer: p, err: err}:
				case <-ctx.Done():
				}
				if err == nil || !wait.sleep(ctx) {
					return
				}
			}
		})
	}
	return greetings
}

// find returns the node of that name, among p and those that p knows of.
func (p peer) find(name string) (*sharddpb.Node, error) {
	if p.hello.GetNode().GetName() == name {
		return &sharddpb.Node{Name: name, Address: p.address}, nil
	}
	names := []string{p.hello.GetNode().GetName()}
	for _, node := range p.hello.GetNodes() {
		if node.GetName() == name && node.GetAddress() != "" {
			return node, nil
		}
		names = append(names, node.GetName())
	}
	slices.Sort(names)
	return nil, refusal.New(refusal.NotFound, "there is no node named %q: the node at %s knows of %q", name, p.address, slices.Compact(names))
}
