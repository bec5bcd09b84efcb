package client

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
)

// reach greets a node at its last known address, and at the endpoints that may be aliases of that.
func (d *directory) reach(ctx context.Context, node base.NodeID) (peer, error) {
	address, aliases := d.whereabouts(node)
	if d.bans(node) {
		return peer{}, refusal.New(refusal.Foreign, "the cluster has been recovered without node %d", node)
	}
	if address == "" {
		return peer{}, fmt.Errorf("the address of node %d is not known yet", node)
	}
	var greeters sync.WaitGroup
	direct, stop := context.WithCancel(ctx)
	defer stop()
	// A silent endpoint must not long hold back the news that the node is down.
	brief, cancel := context.WithTimeout(direct, helloTimeout)
	defer cancel()
	found := make(chan peer, len(aliases))
	for _, alias := range aliases {
		greeters.Go(func() {
			if p, err := d.greetNode(brief, node, alias); err == nil {
				found <- p
				stop()
			}
		})
	}
	p, err := d.greetNode(direct, node, address)
	if err == nil {
		stop()
	}
	greeters.Wait()
	if err != nil && len(found) > 0 {
		return <-found, nil
	}
	return p, err
}

func (d *directory) bans(node base.NodeID) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.history.bans(node)
}

func (d *directory) greetNode(ctx context.Context, node base.NodeID, address string) (peer, error) {
	p, err := d.greet(ctx, address)
	if found := p.hello.GetNode(); err == nil && base.NodeID(found.GetId()) != node {
		d.lookUpAgain(node, p)
		return peer{}, fmt.Errorf("node %d is no longer at %s: node %q, with ID %d, answers there", node, address, found.GetName(), found.GetId())
	}
	return p, err
}

// lookUpAgain closes the connection to a node's own name, at which another node has answered. The name may have been looked
// up while it still had an old address, and the connection would stay with the other node for as long as that runs.
func (d *directory) lookUpAgain(node base.NodeID, other peer) {
	host, _, _ := net.SplitHostPort(other.address)
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || other.hello.GetNode().GetAddress() == other.address {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.nodes[node]; e != nil && e.advertised.GetAddress() == other.address && d.conns[other.address] == other.conn {
		d.forget(other.address)
		delete(d.conns, other.address)
		_ = other.conn.Close() // fails only if it is closed already
	}
}

// whereabouts returns a node's last known address. If that is only hearsay, it also returns the
// endpoints that are no node's address, since one may be a port that is forwarded to this node.
func (d *directory) whereabouts(node base.NodeID) (address string, aliases []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	e := d.nodes[node]
	if e == nil {
		return "", nil
	}
	if e.reached == "" && !slices.Contains(d.endpoints, e.address()) {
		taken := d.known()[len(d.endpoints):]
		aliases = slices.DeleteFunc(slices.Clone(d.endpoints), func(endpoint string) bool { return slices.Contains(taken, endpoint) })
	}
	return e.address(), aliases
}
