package peer

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
)

const (
	// syncInterval is how often a node swaps all that it knows with one other, which repairs what
	// gossip lost in a partition.
	syncInterval = 10 * time.Second
	// gossipTimeout bounds one exchange.
	gossipTimeout = 3 * time.Second
	// maxHeardPackets bounds the packets that wait for memberlist. Like UDP, more are dropped.
	maxHeardPackets = 64
)

// gossip spreads each node's card with memberlist.
//
// A member's name is its node's ID, and its memberlist address is a constant: the real one may be a
// host name and may change, and memberlist allows neither. It travels in the card, whose boot
// counter says which of two is newer. memberlist's probes are off, because nodes have a failure
// detector already. So no member is ever declared dead, and a long partition makes none forgotten.
type gossip struct {
	peers   *Peers
	list    *memberlist.Memberlist
	packets chan *memberlist.Packet
	streams chan net.Conn
	// connected is raised when a lane connects.
	connected waiting.Signal
}

func newGossip(peers *Peers) (*gossip, error) {
	g := &gossip{
		peers:     peers,
		packets:   make(chan *memberlist.Packet, maxHeardPackets),
		streams:   make(chan net.Conn),
		connected: waiting.NewSignal(),
	}
	config := memberlist.DefaultLANConfig()
	config.Name = formatNode(peers.self.ID())
	config.Transport, config.Delegate, config.Events = g, g, g
	config.RequireNodeNames = true
	config.ProbeInterval = 0
	config.PushPullInterval = syncInterval
	config.TCPTimeout = gossipTimeout
	config.EnableCompression = false
	config.Logger = slog.NewLogLogger(peers.self.Logger.Handler(), slog.LevelDebug)
	var err error
	g.list, err = memberlist.Create(config)
	return g, err
}

// keepJoined swaps state with each connected peer that gossip has not heard of.
func (g *gossip) keepJoined() {
	retry := time.NewTicker(syncInterval)
	defer retry.Stop()
	for {
		select {
		case <-g.connected:
		case <-retry.C:
		case <-g.peers.ctx.Done():
			return
		}
		for _, node := range g.peers.Nodes() {
			id := base.NodeID(node.GetId())
			if !g.knows(id) && g.peers.peer(id).lanes[wire.Control].connected() {
				// memberlist logs a failure, and the ticker tries again.
				_, _ = g.list.Join([]string{fmt.Sprintf("%d/%s", id, placeholderAddress())})
			}
		}
	}
}

func (g *gossip) knows(id base.NodeID) bool {
	name := formatNode(id)
	for _, member := range g.list.Members() {
		if member.Name == name {
			return true
		}
	}
	return false
}

func (g *gossip) close() {
	_ = g.list.Shutdown() // It always returns nil.
}

// hear hands memberlist a stream that a peer opened, and waits until memberlist is done with it.
func (g *gossip) hear(ctx context.Context, stream gossipStream) {
	done, finish := context.WithCancel(g.peers.ctx)
	defer finish()
	select {
	case g.streams <- &gossipConn{stream: stream, close: finish}:
		<-done.Done()
	case <-ctx.Done():
	}
}

// memberlist calls the methods below under its own lock, so they neither block nor call it.

func (g *gossip) NodeMeta(int) []byte {
	return card{g.peers.self.Node, g.peers.self.Boot}.pack()
}

func (g *gossip) NotifyJoin(member *memberlist.Node) { g.NotifyUpdate(member) }

func (g *gossip) NotifyUpdate(member *memberlist.Node) {
	if news, ok := unpackCard(member.Meta); ok {
		g.peers.learn(news, fromGossip)
	}
}

// Nobody leaves, and nothing but cards is gossiped.

func (*gossip) NotifyLeave(*memberlist.Node)    {}
func (*gossip) NotifyMsg([]byte)                {}
func (*gossip) GetBroadcasts(int, int) [][]byte { return nil }
func (*gossip) LocalState(bool) []byte          { return nil }
func (*gossip) MergeRemoteState([]byte, bool)   {}
