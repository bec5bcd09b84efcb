package peer

import (
	"cmp"
	"context"
	"slices"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

// source is where word of a node's address came from, from the least to the most likely to be current.
type source uint8

const (
	// fromLayout lags a move until the node has registered again.
	fromLayout source = iota
	fromDisk
	// fromGossip is ordered by the node's boot counter.
	fromGossip
	// fromItself is a call that the node made, or its answer to Hello.
	fromItself
)

// Greeted records a node of this cluster that has just answered Hello.
func (p *Peers) Greeted(node *sharddpb.Node) { p.learn(card{node: node}, fromItself) }

// Registered records the nodes as the layout has them, and notices those that it has retired. It is
// called on the loop.
func (p *Peers) Registered(nodes []*sharddpb.Node) {
	for _, node := range nodes {
		p.learn(card{node: node}, fromLayout)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, peer := range p.peers {
		peer.retired = p.receiver.Retired(id)
	}
}

// meet runs on the loop. Gossip forgets nobody, so a node may be retired before it is first heard of.
func (p *Peers) meet(peer *peer) {
	if !p.receiver.Retired(peer.id) {
		p.receiver.Meet(peer.id)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	peer.retired = true
}

// shunned reports whether a node is not to be dialled now.
func (p *Peers) shunned(peer *peer) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return peer.retired && peer.inbound == 0
}

func (p *Peers) learn(news card, from source) {
	id := news.id()
	if id == 0 || id == p.self.ID() || news.node.GetAddress() == "" || p.self.Standing().Bans(id) {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	peer := p.peerLocked(id)
	old := peer.card
	if old.node == nil {
		p.loop.Post(func() { p.meet(peer) })
	}
	best, other := old.node, news.node
	if peer.believes(news, from) {
		best, other = news.node, old.node
		peer.card.boot, peer.source = cmp.Or(news.boot, old.boot), from
	}
	peer.card.node = complete(best, other)
	if best.GetAddress() != old.node.GetAddress() {
		peer.moved()
		peer.located, peer.moved = context.WithCancel(p.ctx)
		peer.displaced = false
	}
}

func (p *peer) believes(news card, from source) bool {
	if from == fromGossip {
		return news.boot > p.card.boot
	}
	return from >= p.source
}

// complete fills the gaps in the best description of a node from another: the disk keeps only
// addresses, and a card leaves out what does not fit.
func complete(best, other *sharddpb.Node) *sharddpb.Node {
	if len(best.GetMachines()) > 0 {
		return best
	}
	return &sharddpb.Node{
		Id:       best.GetId(),
		Address:  best.GetAddress(),
		Name:     cmp.Or(best.GetName(), other.GetName()),
		Zone:     cmp.Or(best.GetZone(), other.GetZone()),
		Machines: other.GetMachines(),
	}
}

// Nodes returns this node and the others that it knows an address for, by ID. The caller must not
// change them.
func (p *Peers) Nodes() []*sharddpb.Node {
	nodes := []*sharddpb.Node{p.self.Node}
	p.mu.Lock()
	for _, peer := range p.peers {
		if peer.card.node != nil && !peer.displaced && !peer.retired {
			nodes = append(nodes, peer.card.node)
		}
	}
	p.mu.Unlock()
	slices.SortFunc(nodes, func(a, b *sharddpb.Node) int { return cmp.Compare(a.GetId(), b.GetId()) })
	return nodes
}

// Addresses returns what is worth saving for the next run.
func (p *Peers) Addresses() map[base.NodeID]string {
	addresses := map[base.NodeID]string{}
	for _, node := range p.Nodes() {
		if node != p.self.Node {
			addresses[base.NodeID(node.GetId())] = node.GetAddress()
		}
	}
	return addresses
}

// Name returns what to call a node in a message.
func (p *Peers) Name(id base.NodeID) string {
	if id == p.self.ID() {
		return p.self.Node.GetName()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return cmp.Or(p.peerLocked(id).card.node.GetName(), formatNode(id))
}

// address returns where a node is, or "", and a context that ends when that changes.
func (p *Peers) address(id base.NodeID) (string, context.Context) {
	p.mu.Lock()
	defer p.mu.Unlock()
	peer := p.peerLocked(id)
	return peer.card.node.GetAddress(), peer.located
}
