package peer

import (
	"context"
	"fmt"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// Loop is the one goroutine that may touch a node's host and controller.
type Loop interface {
	// Post has the loop run f, after all that was posted before. It does not block. A loop that
	// stops runs nothing more, so the node ends every call before it stops its loop.
	Post(f func())
}

// Receiver hears from other nodes, and about them. Its methods are called on the loop.
type Receiver interface {
	Receive(from base.NodeID, frame wire.Frame)
	// Meet says that a node of this cluster has become known.
	Meet(node base.NodeID)
	// Disconnected says that frames to node may have been lost.
	Disconnected(node base.NodeID)
	// Refused says that node's process is gone: its address refuses connections or is another
	// node's, and all that it sent has been received.
	Refused(node base.NodeID)
	// Retired reports whether node has left the cluster for good.
	Retired(node base.NodeID) bool
}

// Peers is a node's connections to the rest of its cluster, and its knowledge of where they are.
// Its methods are safe from any goroutine.
type Peers struct {
	self     Self
	cluster  base.ClusterID
	loop     Loop
	receiver Receiver
	gossip   *gossip
	warnings warnings
	inflows  inflows
	version  requiredVersion
	// received is, for each lane, the budget for frames that wait for the loop.
	received [wire.Lanes]*semaphore.Weighted

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup

	// mu guards peers and the fields of each. Nothing slow is done under it.
	mu    sync.Mutex
	peers map[base.NodeID]*peer
}

// peer is another node of the cluster.
type peer struct {
	id    base.NodeID
	lanes [wire.Lanes]*lane

	// card.node is nil until an address is known. It is replaced, never changed.
	card   card
	source source
	// located ends when the address changes, and with it every connection to the old one.
	located context.Context
	moved   context.CancelFunc
	// inbound counts its open streams of frames to this node.
	inbound int
	// displaced means that another node answered at its address.
	displaced bool
	// retired means that it has left the cluster. It is no longer listed, and is dialled only while
	// it calls this node, which is how one that still runs learns that it has left.
	retired bool
}

// NewPeers starts gossiping, and dialling the nodes at the addresses that an earlier run saved.
func NewPeers(self Self, cluster base.ClusterID, loop Loop, receiver Receiver, saved map[base.NodeID]string) (*Peers, error) {
	self.Memory = self.Memory.OrAmple()
	p := &Peers{
		self: self, cluster: cluster, loop: loop, receiver: receiver,
		warnings: warnings{logger: self.Logger},
		peers:    map[base.NodeID]*peer{},
	}
	for kind := range wire.Lanes {
		p.received[kind] = semaphore.NewWeighted(p.maxReceivedBytes())
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	var err error
	p.gossip, err = newGossip(p)
	if err != nil {
		p.cancel()
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	p.workers.Go(p.gossip.keepJoined)
	for id, address := range saved {
		p.learn(card{node: &sharddpb.Node{Id: uint64(id), Address: address}}, fromDisk)
	}
	return p, nil
}

// Self returns the node that p speaks for.
func (p *Peers) Self() Self { return p.self }

// Cluster returns the cluster that the node belongs to.
func (p *Peers) Cluster() base.ClusterID { return p.cluster }

// Send queues a frame, or drops it if too much is queued. It never blocks.
func (p *Peers) Send(to base.NodeID, kind wire.Lane, frame wire.Frame) {
	lane := p.peer(to).lanes[kind]
	p.mu.Lock()
	limit := laneBytes(p.self.Memory.Outgoing, len(p.peers))
	p.mu.Unlock()
	lane.enqueue(frame, limit)
}

// Close drops what is queued, closes every connection and waits for its goroutines.
func (p *Peers) Close() {
	p.mu.Lock()
	p.cancel()
	p.mu.Unlock()
	p.gossip.close()
	p.workers.Wait()
}

// calling returns a context for a call to another node of the cluster.
func (p *Peers) calling(ctx context.Context, to base.NodeID) context.Context {
	return p.self.Calling(ctx, p.cluster, to)
}

func (p *Peers) peer(id base.NodeID) *peer {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.peerLocked(id)
}

func (p *Peers) peerLocked(id base.NodeID) *peer {
	if known, ok := p.peers[id]; ok {
		return known
	}
	added := &peer{id: id}
	added.located, added.moved = context.WithCancel(p.ctx)
	for kind := range wire.Lanes {
		added.lanes[kind] = newLane(p, added, kind)
		if p.ctx.Err() == nil {
			p.workers.Go(added.lanes[kind].run)
		}
	}
	p.peers[id] = added
	return added
}

// redial cuts short the wait before the next attempt to connect.
func (p *peer) redial() {
	for _, l := range p.lanes {
		l.redial.Raise()
	}
}
