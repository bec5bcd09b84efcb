package rpc

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// maxReceivedBytes bounds the frames of one kind of lane, from all peers, that wait for the loop.
// A backlog therefore stays in the sender's queue, and a heartbeat never waits long behind one.
const maxReceivedBytes = 16 << 20

// peerService is the gRPC service that nodes offer each other.
type peerService struct {
	pb.UnimplementedPeerServer
	*Server
}

// caller returns the node that made a call. The server has already checked whom the call names.
func (s peerService) caller(ctx context.Context) (*Backend, card, error) {
	from, ok := sender(ctx)
	if !ok || incoming(ctx, wire.MetadataCluster) == "" || incoming(ctx, wire.MetadataNode) == "" {
		return nil, card{}, refusal.New(refusal.Invalid, "the Peer service is for nodes, which name a cluster, a node and themselves: clients use Data and Admin")
	}
	if from.node.GetId() == s.self.Node.GetId() {
		return nil, card{}, refusal.New(refusal.Foreign, "the caller has this node's own ID: one data directory is a copy of the other")
	}
	backend, err := s.member()
	if err != nil {
		return nil, card{}, err
	}
	if refused := backend.Peers.gate.check(ctx, from.node.GetName()); refused != nil {
		s.warnings.warn(base.NodeID(from.node.GetId()), "refused a node whose build is too old", "reason", refused.GetMessage())
		return nil, card{}, refused
	}
	return backend, from, nil
}

func (s peerService) Frames(stream grpc.BidiStreamingServer[pb.Frame, pb.Accepted]) error {
	backend, from, err := s.caller(stream.Context())
	if err != nil {
		return err
	}
	if err := backend.Peers.inflows.checkTwin(stream.Context(), from, backend.ElectionTimeout); err != nil {
		return err
	}
	backend.Peers.learn(from, fromItself)
	if err := stream.Send(&pb.Accepted{}); err != nil {
		return err
	}
	select {
	case err := <-s.spawn(func() error { return backend.Peers.receiveFrames(from, stream) }):
		return err
	case <-s.stopping:
		return s.shuttingDown()
	}
}

func (p *Peers) receiveFrames(caller card, stream grpc.BidiStreamingServer[pb.Frame, pb.Accepted]) error {
	from, in := base.NodeID(caller.node.GetId()), &inflow{from: caller}
	p.countInbound(from, +1)
	defer p.countInbound(from, -1)
	ctx, budget := stream.Context(), p.received[wire.Bulk]
	if incoming(ctx, metadataLane) == laneName(wire.Control) {
		budget = p.received[wire.Control]
		p.inflows.add(in)
		defer p.inflows.remove(in)
	}
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		in.frames.Add(1)
		frame := wire.Frame{Notes: message.GetNotes()}
		frame.Messages, err = wire.DecodeEnvelopes(message.GetMessages(), from, p.self.id())
		if err != nil {
			p.warnings.warn(from, "a peer sent a frame that does not decode", "peer", p.name(from))
			return refusal.New(refusal.Invalid, "the frame does not decode: %v", err)
		}
		weight := int64(min(frame.Size(), maxReceivedBytes))
		if err := budget.Acquire(ctx, weight); err != nil {
			return err
		}
		p.loop.Post(func() {
			p.receiver.Receive(from, frame)
			budget.Release(weight)
		})
	}
}

// countInbound notes that a peer's stream has opened or ended. Either is a reason to dial it now:
// it has come back, or it may have died.
func (p *Peers) countInbound(id base.NodeID, change int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	peer := p.peerLocked(id)
	peer.inbound += change
	peer.displaced = false
	peer.redial()
}
