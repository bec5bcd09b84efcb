package peer

import (
	"bytes"
	"errors"
	"io"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
)

// maxReceivedBytes bounds the frames of one kind of lane, from all peers, that wait for the loop.
// A backlog therefore stays in the sender's queue, and a heartbeat never waits long behind one.
func (p *Peers) maxReceivedBytes() int64 { return int64(p.self.Memory.Incoming) }

// Spawn runs the part of a handler that blocks on its stream, which only the handler's return interrupts.
// The channel gives f's result, or a refusal if the server stops first.
type Spawn func(f func() error) <-chan error

// ServeFrames handles a Frames call that the Gate has admitted. It hands the frames to the loop until the
// stream ends.
func (p *Peers) ServeFrames(stream pb.Peer_FramesServer, spawn Spawn, electionTimeout time.Duration) error {
	from, _ := sender(stream.Context())
	if err := p.inflows.checkTwin(stream.Context(), from, electionTimeout); err != nil {
		return err
	}
	p.learn(from, fromItself)
	if err := stream.Send(&pb.Accepted{}); err != nil {
		return err
	}
	return <-spawn(func() error { return p.receiveFrames(from, stream) })
}

func (p *Peers) receiveFrames(caller card, stream pb.Peer_FramesServer) error {
	from, in := caller.id(), &inflow{from: caller}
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
		frame.Messages, err = wire.DecodeEnvelopes(message.GetMessages(), from, p.self.ID())
		if err != nil {
			p.warnings.warn(from, "a peer sent a frame that does not decode", "peer", p.Name(from))
			return refusal.New(refusal.Invalid, "the frame does not decode: %v", err)
		}
		detachSmallEntries(frame, len(message.GetMessages()))
		weight := min(int64(frame.Size()), p.maxReceivedBytes())
		if err := budget.Acquire(ctx, weight); err != nil {
			return err
		}
		p.loop.Post(func() {
			p.receiver.Receive(from, frame)
			budget.Release(weight)
		})
	}
}

// detachSmallEntries copies small entries out of a large frame of that size. A follower lets small entries gather,
// and each would keep its whole frame in memory meanwhile, while the budgets counted only the entry.
func detachSmallEntries(frame wire.Frame, size int) {
	const largeFrame, smallEntry = 256 << 10, 64 << 10
	if size < largeFrame {
		return
	}
	for _, m := range frame.Messages {
		for i := range m.Entries {
			if data := m.Entries[i].Data; len(data) < smallEntry {
				m.Entries[i].Data = bytes.Clone(data)
			}
		}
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
