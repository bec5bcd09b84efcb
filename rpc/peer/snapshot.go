package peer

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/snapshot"
)

const (
	// snapshotSilence is how long either end waits for the other. The receiver holds a span
	// reserved meanwhile, and the sender holds its log back from truncation.
	snapshotSilence = 10 * time.Second
	// snapshotFinish is the sender's last wait, which covers the receiver's syncs.
	snapshotFinish = time.Minute
)

var errSnapshotSilent = errors.New("the other end of the snapshot went silent")

// Accept agrees to a snapshot's offer, from its chunk first on.
type Accept func(first snapshot.ChunkNumber) error

// Chunks returns a snapshot's next chunk, and io.EOF after the last.
type Chunks func() ([]byte, error)

// SendSnapshot offers a snapshot and, if it is accepted, streams it. It returns nil once the
// receiver has staged it all. It opens a connection of its own, since streams share their
// connection's window. The snapshot's Sender decides from the error whether to try again.
func (p *Peers) SendSnapshot(ctx context.Context, offer *pb.SnapshotOffer, accepted Accept, next Chunks) error {
	err := p.sendSnapshot(ctx, offer, accepted, next)
	if to := base.NodeID(offer.GetTo().GetNode()); refusal.Is(err, refusal.Foreign) {
		p.warnings.warn(to, "a peer refuses snapshots from this node", "peer", p.Name(to), "answer", refusal.From(err).GetMessage())
	}
	return err
}

func (p *Peers) sendSnapshot(ctx context.Context, offer *pb.SnapshotOffer, accepted Accept, next Chunks) error {
	to := base.NodeID(offer.GetTo().GetNode())
	address, _ := p.address(to)
	if address == "" {
		return errNoAddress
	}
	conn, err := p.self.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer conn.Close()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(snapshotSilence, func() { cancel(errSnapshotSilent) })
	defer silence.Stop()

	stream, err := pb.NewPeerClient(conn).Snapshot(p.calling(ctx, to))
	if err == nil {
		err = streamSnapshot(stream, offer, accepted, next, silence)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func streamSnapshot(stream pb.Peer_SnapshotClient, offer *pb.SnapshotOffer, accepted Accept, next Chunks, silence *time.Timer) error {
	// When Send fails with io.EOF, the stream has ended and Recv says why.
	if err := stream.Send(&pb.SnapshotPart{Part: &pb.SnapshotPart_Offer{Offer: offer}}); err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	answer, err := stream.Recv()
	if err != nil {
		return err
	}
	if err := accepted(snapshot.ChunkNumber(answer.GetFirstChunk())); err != nil {
		return err
	}
	for {
		silence.Reset(snapshotSilence)
		chunk, err := next()
		if err == nil {
			err = stream.Send(&pb.SnapshotPart{Part: &pb.SnapshotPart_Chunk{Chunk: chunk}})
		}
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	silence.Reset(snapshotFinish)
	if err := stream.CloseSend(); err != nil {
		return err
	}
	switch _, err := stream.Recv(); {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return errors.New("the snapshot was accepted twice")
	default:
		return err
	}
}

// Stage takes in one stream of a snapshot. It calls accept before next, or refuses.
type Stage func(offer *pb.SnapshotOffer, accept Accept, next Chunks) error

// ServeSnapshot handles a Snapshot call that the Gate has admitted.
func (p *Peers) ServeSnapshot(stream pb.Peer_SnapshotServer, spawn Spawn, stage Stage) error {
	from, _ := sender(stream.Context())
	// The timer runs only while the sender is being waited for, not while the disk is.
	silence := time.NewTimer(snapshotSilence)
	defer silence.Stop()
	receive := func() (*pb.SnapshotPart, error) {
		silence.Reset(snapshotSilence)
		defer silence.Stop()
		return stream.Recv()
	}
	received := spawn(func() error {
		first, err := receive()
		if err != nil {
			return err
		}
		offer := first.GetOffer()
		if offer.GetState().GetShard() == nil || offer.GetFrom().GetNode() != from.node.GetId() || offer.GetTo().GetNode() != p.self.Node.GetId() {
			return refusal.New(refusal.Invalid, "a snapshot must begin with an offer of a shard, from the calling node to this one")
		}
		accept := func(first snapshot.ChunkNumber) error {
			return stream.Send(&pb.SnapshotAccepted{FirstChunk: uint64(first)})
		}
		return stage(offer, accept, func() ([]byte, error) {
			part, err := receive()
			return part.GetChunk(), err
		})
	})
	select {
	case err := <-received:
		return err
	case <-silence.C:
		return refusal.New(refusal.Unavailable, "%v", errSnapshotSilent)
	}
}
