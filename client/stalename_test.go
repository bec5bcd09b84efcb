package client_test

import (
	"context"
	"net"
	"sync/atomic"
	"testing"

	"github.com/shardd/shardd/client"
	"github.com/shardd/shardd/internal/calling"
)

// After containers restart, a DNS cache may give a node's name an address that another node has by now.
func TestANameThatLedToAnotherNodeIsLookedUpAgain(t *testing.T) {
	const name = "n1.test:7401"
	f := newCluster(t, 2)
	right, stale := f.address(1), f.address(2)
	f.with(func() { f.nodes[1].self.Address = name })
	var lookups atomic.Int32
	ctx := calling.WithLocal(patient(t), &calling.Local{Dial: func(ctx context.Context, address string) (net.Conn, error) {
		if address == name {
			address = right
			if lookups.Add(1) == 1 {
				address = stale
			}
		}
		return new(net.Dialer).DialContext(ctx, "tcp", address)
	}})
	f.put(ctx, dial(ctx, t, client.Config{Endpoints: []string{stale}}), "k")
}
