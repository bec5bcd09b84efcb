package node

import (
	"errors"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/rpc"
	"github.com/shardd/shardd/snapshot"
)

// transfers is what a node's snapshots share.
type transfers struct {
	receiver *snapshot.Receiver
	pace     snapshot.Pace
	// jobs counts the jobs handed out, which is how the pace knows that there is other work.
	jobs  atomic.Uint64
	epoch time.Time
}

func (t *transfers) now() time.Duration { return time.Since(t.epoch) }

// paced does one chunk's work, and then rests for as long as the node's other work needs.
func (e *engine) paced(work func()) {
	t := &e.transfers
	start := t.now()
	work()
	if rest := t.pace.Rest(start, t.now(), t.jobs.Load()); rest > 0 {
		e.rest(rest)
	}
}

// rest waits for d, and reports whether the engine is still active.
func (e *engine) rest(d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-e.active.Done():
	}
	return e.active.Err() == nil
}

// sendSnapshot streams a shard's checkpoint to a follower, and tells the host how that ended.
func (e *engine) sendSnapshot(send host.SnapshotSend) {
	index, err := e.streamSnapshot(send)
	e.metrics.SnapshotEnded(err)
	if err != nil {
		// Offers are refused, and followers are down, as a matter of course. The host offers again.
		e.logger.Debug("snapshot not sent", "shard", send.Group, "to", send.To.Node, "error", base.PrivateQuotes(err.Error()))
	}
	e.loop.Post(func() { e.host.SnapshotSent(send, index) })
}

func (e *engine) streamSnapshot(send host.SnapshotSend) (base.Index, error) {
	source, err := snapshot.Open(e.disk.State, send.Group, e.chunkBytes)
	if err != nil {
		return 0, e.sourceFailed(err)
	}
	defer func() { _ = e.sourceFailed(source.Close()) }()
	sender := snapshot.NewSender(source, &pb.SnapshotOffer{
		From: wire.MemberProto(send.From), To: wire.MemberProto(send.To), Term: uint64(send.Term), Transfer: rand.Uint64(),
	}, e.electionTimeout)
	accepted := func(first snapshot.ChunkNumber) error { return e.sourceFailed(sender.Accepted(first)) }
	next := func() (chunk []byte, err error) {
		e.paced(func() { chunk, err = source.Next() })
		e.metrics.ChunkSent(chunk)
		return chunk, e.sourceFailed(err)
	}
	for {
		err := e.peers.SendSnapshot(e.active, sender.Offer(), accepted, next)
		if err == nil {
			return base.Index(source.State().GetAppliedIndex()), nil
		}
		if !errors.Is(err, rpc.ErrSnapshotCut) {
			return 0, err
		}
		if wait, resume := sender.Cut(e.transfers.now()); !resume || !e.rest(wait) {
			return 0, err
		}
	}
}

// sourceFailed returns err, and stops the node if it is the disk's.
func (e *engine) sourceFailed(err error) error {
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, snapshot.ErrNoShard) && !errors.Is(err, snapshot.ErrCorrupt) {
		e.storageFault(err)
	}
	return err
}

// stageSnapshot writes one stream's chunks to files. The host installs those once all have come.
func (e *engine) stageSnapshot(offer *pb.SnapshotOffer, accept rpc.Accept, next rpc.Chunks) error {
	stream, err := e.transfers.receiver.Accept(offer)
	if err != nil {
		return err
	}
	if offer.GetResumes() {
		e.logger.Info(string(event.SnapshotResumed), "shard", offer.GetState().GetShard().GetShard(), "chunk", stream.First())
	}
	if err := accept(stream.First()); err != nil {
		e.awaitResume(stream)
		return err
	}
	for !e.diskFull.Load() {
		chunk, err := next()
		if errors.Is(err, io.EOF) {
			return e.stagingFailed(stream.Finish())
		} else if err != nil {
			e.awaitResume(stream)
			return err
		}
		e.metrics.ChunkReceived(chunk)
		e.paced(func() { err = stream.Add(chunk) })
		if err != nil {
			return e.stagingFailed(err)
		}
	}
	stream.Abandon()
	return refusal.New(refusal.DiskFull, "the receiver's disk is too full for the snapshot")
}

func (e *engine) awaitResume(stream *snapshot.Stream) {
	wait := stream.Cut()
	e.workers.Go(func() {
		e.rest(wait)
		stream.Abandon()
	})
}

// reserveSnapshot sets aside an offered snapshot's span, and a stage for it.
func (e *engine) reserveSnapshot(offer *pb.SnapshotOffer) (snapshot.Landing, error) {
	var reservation *host.Reservation
	var refused *refusal.Error
	e.loop.call(func() { reservation, refused = e.host.OfferSnapshot(offer) })
	if refused != nil {
		return snapshot.Landing{}, refused
	}
	release := func() { e.loop.Post(func() { e.host.SnapshotAbandoned(reservation) }) }
	stage, err := e.disk.NewStage(offer.GetState())
	if err != nil {
		release()
		return snapshot.Landing{}, e.stagingFailed(err)
	}
	return snapshot.Landing{
		Stage: stage,
		// If the node stops first, the next start removes the files.
		Staged: func() { e.loop.Post(func() { e.host.SnapshotStaged(reservation, stage) }) },
		Abandoned: func() {
			if err := stage.Discard(); err != nil {
				e.storageFault(err)
			}
			release()
		},
	}, nil
}

// stagingFailed tells the faults that cost only this snapshot from the disk's.
func (e *engine) stagingFailed(err error) error {
	switch {
	case err == nil || refusal.From(err) != nil:
		return err
	case errors.Is(err, snapshot.ErrCorrupt):
		e.logger.Warn("discarded a damaged snapshot", "error", base.PrivateQuotes(err.Error()))
		return refusal.New(refusal.Invalid, "%v", err)
	default:
		e.storageFault(err)
		return err
	}
}
