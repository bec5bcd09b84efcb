package peer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/grpc/metadata"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// memberlist's packets and streams each become one Gossip call, on the connection of the Control
// lane. It therefore opens no port of its own, and reaches only nodes of this cluster.
const (
	metadataGossip = "shardd-gossip"
	gossipPacket   = "packet"
	gossipExchange = "exchange"
)

// placeholderAddress stands wherever memberlist wants an address. Nothing dials it.
func placeholderAddress() *net.TCPAddr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

var errNameNeeded = errors.New("gossip is addressed by node, not by address")

func (*gossip) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return placeholderAddress().IP.To4(), placeholderAddress().Port, nil
}

func (g *gossip) PacketCh() <-chan *memberlist.Packet               { return g.packets }
func (g *gossip) StreamCh() <-chan net.Conn                         { return g.streams }
func (*gossip) WriteTo([]byte, string) (time.Time, error)           { return time.Time{}, errNameNeeded }
func (*gossip) DialTimeout(string, time.Duration) (net.Conn, error) { return nil, errNameNeeded }

// Shutdown has nothing to do: every call ends with the Peers' context.
func (*gossip) Shutdown() error { return nil }

func (g *gossip) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	conn, err := g.open(to, gossipPacket, gossipTimeout)
	if err != nil {
		return time.Time{}, err
	}
	defer conn.close()
	if _, err := conn.Write(packet); err != nil {
		return time.Time{}, err
	}
	// Closing before the callee has ended the call could take the packet back.
	_, err = io.Copy(io.Discard, conn)
	return time.Now(), err
}

func (g *gossip) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	conn, err := g.open(to, gossipExchange, timeout)
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (g *gossip) open(to memberlist.Address, kind string, timeout time.Duration) (*gossipConn, error) {
	number, err := strconv.ParseUint(to.Name, 10, 64)
	if err != nil {
		return nil, fmt.Errorf("member %q is not a node: %w", to.Name, err)
	}
	id := base.NodeID(number)
	ctx, cancel := context.WithTimeout(g.peers.ctx, timeout)
	conn, err := g.peers.peer(id).lanes[wire.Control].connection(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	ctx = metadata.AppendToOutgoingContext(g.peers.calling(ctx, id), metadataGossip, kind)
	stream, err := pb.NewPeerClient(conn).Gossip(ctx)
	if err != nil {
		cancel()
		return nil, err
	}
	return &gossipConn{stream: stream, close: cancel}, nil
}

// ServeGossip handles a Gossip call that the Gate has admitted.
func (p *Peers) ServeGossip(stream pb.Peer_GossipServer) error {
	ctx := stream.Context()
	if incoming(ctx, metadataGossip) != gossipPacket {
		p.gossip.hear(ctx, stream)
		return nil
	}
	packet, err := stream.Recv()
	if err != nil {
		return err
	}
	select {
	case p.gossip.packets <- &memberlist.Packet{Buf: packet.GetData(), From: placeholderAddress(), Timestamp: time.Now()}:
	default:
	}
	return nil
}

// gossipStream is either end of a Gossip call.
type gossipStream interface {
	Send(*pb.GossipBytes) error
	Recv() (*pb.GossipBytes, error)
}

// gossipConn makes a Gossip call look like a connection. The call's own deadline, which gRPC
// enforces at both ends, takes the place of the connection's.
type gossipConn struct {
	stream gossipStream
	close  context.CancelFunc
	unread []byte
}

func (c *gossipConn) Read(p []byte) (int, error) {
	for len(c.unread) == 0 {
		message, err := c.stream.Recv()
		if err != nil {
			return 0, err
		}
		c.unread = message.GetData()
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *gossipConn) Write(p []byte) (int, error) {
	if err := c.stream.Send(&pb.GossipBytes{Data: p}); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (c *gossipConn) Close() error {
	c.close()
	return nil
}

func (*gossipConn) LocalAddr() net.Addr              { return placeholderAddress() }
func (*gossipConn) RemoteAddr() net.Addr             { return placeholderAddress() }
func (*gossipConn) SetDeadline(time.Time) error      { return nil }
func (*gossipConn) SetReadDeadline(time.Time) error  { return nil }
func (*gossipConn) SetWriteDeadline(time.Time) error { return nil }
