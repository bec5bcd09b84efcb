package inject

import (
	"context"
	"sync"
	"time"
)

// Faults injects failures into one node, for `shardd dev` and for tests. The zero value has none,
// and it is safe for concurrent use.
type Faults struct {
	mu      sync.Mutex
	links   map[string]Link
	changed chan struct{}
	crashed bool
}

// Link is the state of all connections that a node dials at one address. A fault in both
// directions is set at both ends.
type Link struct {
	// Cut lets nothing through. It looks like silence, never like a refused connection.
	Cut bool
	// Delay holds back all that the node sends.
	Delay time.Duration
}

type faultsKey struct{}

// WithFaults returns a context that carries f to node.Start.
func WithFaults(ctx context.Context, f *Faults) context.Context {
	return context.WithValue(ctx, faultsKey{}, f)
}

// FaultsFrom returns what WithFaults put in ctx, or nil.
func FaultsFrom(ctx context.Context) *Faults {
	f, _ := ctx.Value(faultsKey{}).(*Faults)
	return f
}

// Set replaces the state of the link to peerAddress, for open connections too.
func (f *Faults) Set(peerAddress string, link Link) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.links == nil {
		f.links = map[string]Link{}
	}
	f.links[peerAddress] = link
	f.announce()
}

// Clear heals every link.
func (f *Faults) Clear() {
	f.mu.Lock()
	defer f.mu.Unlock()
	clear(f.links)
	f.announce()
}

func (f *Faults) announce() {
	if f.changed != nil {
		close(f.changed)
		f.changed = nil
	}
}

// Link returns the state of the link to peerAddress, and a channel that is closed when that may
// have changed.
func (f *Faults) Link(peerAddress string) (Link, <-chan struct{}) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.changed == nil {
		f.changed = make(chan struct{})
	}
	return f.links[peerAddress], f.changed
}

// Crash makes the node's Close act like a kill: it hands nothing over and waits for no reply.
func (f *Faults) Crash() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.crashed = true
}

// Crashed reports whether Crash was called.
func (f *Faults) Crashed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.crashed
}
