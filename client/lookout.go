package client

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/connectivity"

	"github.com/shardd/shardd/internal/waiting"
)

const (
	// maxLookouts bounds the connections that a client keeps, beyond its endpoints, only to hear of a
	// recovery. Any one survivor can tell of it.
	maxLookouts = 32
	// regreetInterval is how often an address is asked again while its connection stays as it is, and
	// no serving node of the cluster answers there.
	regreetInterval = time.Second
)

// lookouts keep a connection to each node, and greet it whenever that connection is made anew. A
// survivor closes its connections when it halts, so a client hears of a recovery at once, even if it
// is idle or all its calls go to the lost nodes. While nothing changes, they send nothing.
type lookouts struct {
	directory *directory
	// endpointsOnly is for an embedded client. Its own node tells it of a recovery, or stops.
	endpointsOnly bool
	// changed is raised after each greeting.
	changed waiting.Signal
	life    context.Context
	end     context.CancelFunc
	tasks   sync.WaitGroup

	mu sync.Mutex
	// latest has an entry for each address that is watched.
	latest map[string]greeting
}

// greeting is how a hello to an address went. The zero value is one that is still under way.
type greeting struct {
	// peer has a hello if a node answered, even one that was refused.
	peer peer
	err  error
}

func (g greeting) pending() bool  { return g.err == nil && g.peer.hello == nil }
func (g greeting) accepted() bool { return g.err == nil && g.peer.hello != nil }

func newLookouts(d *directory, endpointsOnly bool) *lookouts {
	l := &lookouts{directory: d, endpointsOnly: endpointsOnly, changed: waiting.NewSignal(), latest: map[string]greeting{}}
	l.life, l.end = context.WithCancel(context.Background())
	return l
}

// stop returns once every lookout has ended.
func (l *lookouts) stop() {
	l.mu.Lock()
	l.end()
	l.mu.Unlock()
	l.tasks.Wait()
}

// wanted lists the addresses to watch, the endpoints first.
func (l *lookouts) wanted() []string {
	if l.endpointsOnly {
		return l.directory.endpoints
	}
	addresses := l.directory.everywhere()
	return addresses[:min(len(addresses), len(l.directory.endpoints)+maxLookouts)]
}

// post starts a lookout for each wanted address that has none.
func (l *lookouts) post() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, address := range l.wanted() {
		if _, watched := l.latest[address]; !watched && l.life.Err() == nil {
			l.latest[address] = greeting{}
			l.tasks.Go(func() { l.watch(address) })
		}
	}
}

// watch greets address again and again, until it is no longer wanted.
func (l *lookouts) watch(address string) {
	var wait time.Duration
	for {
		before := l.directory.state(address)
		p, err := l.directory.greet(l.life, address)
		l.record(address, greeting{p, err})
		if err == nil && p.initialised() && !p.hello.GetHalted() {
			wait = 0
			p.conn.WaitForStateChange(l.life, connectivity.Ready)
		} else if p.conn != nil {
			ctx, cancel := context.WithTimeout(l.life, regreetInterval)
			p.conn.WaitForStateChange(ctx, before)
			cancel()
		}
		wait = backoff().Next(wait)
		if !waiting.Sleep(l.life, wait) || l.retire(address) {
			return
		}
	}
}

func (l *lookouts) record(address string, g greeting) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.latest[address] = g
	l.changed.Raise()
}

// retire forgets address if it is no longer wanted, and reports whether it did.
func (l *lookouts) retire(address string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if slices.Contains(l.wanted(), address) {
		return false
	}
	delete(l.latest, address)
	l.directory.lost(address)
	return true
}

// greetings returns the latest from each wanted address, the endpoints first. A node that was
// accepted before the client heard that it is lost shows as refused.
func (l *lookouts) greetings() []greeting {
	l.mu.Lock()
	latest := maps.Clone(l.latest)
	l.mu.Unlock()
	var all []greeting
	for _, address := range l.wanted() {
		g := latest[address]
		if g.accepted() {
			g.err = l.directory.check(g.peer)
		}
		all = append(all, g)
	}
	return all
}
