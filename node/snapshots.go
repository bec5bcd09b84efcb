package node

import (
	"errors"
	"io"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/snapshot"
)

// sendSnapshot streams a shard's checkpoint to a follower, and tells the host how that ended.
func (e *engine) sendSnapshot(send host.SnapshotSend) {
	index, err := e.streamSnapshot(send)
	if err != nil {
		// Offers are refused, and followers are down, as a matter of course. The host offers again.
		e.logger.Debug("snapshot not sent", "shard", send.Group, "to", send.To.Node, "error", err)
	}
	e.loop.Post(func() { e.host.SnapshotSent(send, index) })
}

func (e *engine) streamSnapshot(send host.SnapshotSend) (base.Index, error) {
	source, err := snapshot.Open(e.disk.State, send.Group, e.chunkBytes)
	if err != nil {
		if !errors.Is(err, snapshot.ErrNoShard) {
			e.storageFault(err)
		}
		return 0, err
	}
	defer func() {
		if err := source.Close(); err != nil {
			e.storageFault(err)
		}
	}()
	offer := &pb.SnapshotOffer{
		FormatVersion: snapshot.FormatVersion,
		From:          wire.MemberProto(send.From),
		To:            wire.MemberProto(send.To),
		Term:          uint64(send.Term),
		State:         source.State(),
	}
	err = e.peers.SendSnapshot(e.active, offer, func() ([]byte, error) {
		chunk, err := source.Next()
		if err != nil && !errors.Is(err, io.EOF) {
			e.storageFault(err)
		}
		return chunk, err
	})
	if err != nil {
		return 0, err
	}
	return base.Index(offer.GetState().GetAppliedIndex()), nil
}

// stageSnapshot reserves an offered snapshot's span, writes its chunks to files, and gives those to
// the host to install.
func (e *engine) stageSnapshot(offer *pb.SnapshotOffer, next rpc.Chunks) error {
	var reservation *host.Reservation
	var refused *refusal.Error
	e.loop.call(func() { reservation, refused = e.host.OfferSnapshot(offer) })
	if refused != nil {
		return refused
	}
	stage, err := e.disk.NewStage(offer.GetState())
	if err != nil {
		err = e.stagingFailed(err)
	} else if err = e.fill(stage, next); err != nil {
		if err := stage.Discard(); err != nil {
			e.storageFault(err)
		}
	}
	if err != nil {
		e.loop.Post(func() { e.host.SnapshotAbandoned(reservation) })
		return err
	}
	// If the node stops first, the next start removes the files.
	e.loop.Post(func() { e.host.SnapshotStaged(reservation, stage) })
	return nil
}

func (e *engine) fill(stage *snapshot.Stage, next rpc.Chunks) error {
	for !e.diskFull.Load() {
		chunk, err := next()
		if errors.Is(err, io.EOF) {
			return e.stagingFailed(stage.Finish())
		} else if err != nil {
			return err
		}
		if err := stage.Add(chunk); err != nil {
			return e.stagingFailed(err)
		}
	}
	return refusal.New(refusal.DiskFull, "the receiver's disk is too full for the snapshot")
}

// stagingFailed tells the sender's faults, which cost only this snapshot, from the disk's.
func (e *engine) stagingFailed(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, snapshot.ErrCorrupt):
		e.logger.Warn("discarded a damaged snapshot", "error", err)
		return refusal.New(refusal.Invalid, "%v", err)
	default:
		e.storageFault(err)
		return err
	}
}
