package node

import (
	"errors"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/rpc/peer"
	"github.com/shardd/shardd/snapshot"
)

// transfers is what a node's snapshots share.
type transfers struct {
	env      *snapshot.Env
	receiver *snapshot.Receiver
	pace     snapshot.Pace
	// jobs counts the jobs handed out, which is how the pace knows that there is other work.
	jobs atomic.Uint64
}

// startTransfers connects the snapshot package, which makes all decisions about transfers, to this node.
func (e *engine) startTransfers(chunkBytes int) {
	t := &e.transfers
	t.env = &snapshot.Env{
		State: e.disk.State, ChunkBytes: chunkBytes, ElectionTimeout: e.electionTimeout, Logger: e.logger,
		Reserve: e.reserveSnapshot, NewStage: e.disk.NewStage, DiskFull: e.diskFull.Load, ReserveLeft: e.reserveLeft,
		After: e.after, StorageFault: e.storageFault,
	}
	t.receiver = snapshot.NewReceiver(t.env)
}

// paced does one chunk's work, and then rests for as long as the node's other work needs.
func (e *engine) paced(work func()) {
	t, start := &e.transfers, time.Since(e.started)
	work()
	if rest := t.pace.Rest(start, time.Since(e.started), t.jobs.Load()); rest > 0 {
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

// after calls f once d has passed, or as soon as the engine stops.
func (e *engine) after(d time.Duration, f func()) {
	e.workers.Go(func() {
		e.rest(d)
		f()
	})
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
	sender, err := snapshot.NewSender(e.transfers.env, snapshot.Transfer(send), rand.Uint64())
	if err != nil {
		return 0, err
	}
	defer sender.Close()
	next := func() (chunk []byte, err error) {
		e.paced(func() { chunk, err = sender.Next() })
		e.metrics.ChunkSent(chunk)
		return chunk, err
	}
	for {
		err := e.peers.SendSnapshot(e.active, sender.Offer(), sender.Accepted, next)
		outcome := sender.StreamEnded(err, time.Since(e.started))
		if !outcome.Resume || !e.rest(outcome.Wait) {
			return outcome.Staged, err
		}
	}
}

// stageSnapshot passes one stream's chunks to the receiver. The host installs them once all have come.
func (e *engine) stageSnapshot(offer *pb.SnapshotOffer, accept peer.Accept, next peer.Chunks) error {
	stream, err := e.transfers.receiver.Accept(offer)
	if err != nil {
		return err
	}
	defer stream.Close()
	err = accept(stream.First())
	for err == nil {
		chunk, cut := next()
		if errors.Is(cut, io.EOF) {
			return stream.Finish()
		} else if cut != nil {
			return cut
		}
		e.metrics.ChunkReceived(chunk)
		e.paced(func() { err = stream.Add(chunk) })
	}
	return err
}

// reserveSnapshot has the host, on its loop, set aside an offered snapshot's span.
func (e *engine) reserveSnapshot(offer *pb.SnapshotOffer) (snapshot.Reservation, error) {
	var reservation *host.Reservation
	var refused *refusal.Error
	e.loop.call(func() { reservation, refused = e.host.OfferSnapshot(offer) })
	if refused != nil {
		return snapshot.Reservation{}, refused
	}
	return snapshot.Reservation{
		// If the node stops first, the next start removes the files.
		Staged:    func(stage *snapshot.Stage) { e.loop.Post(func() { e.host.SnapshotStaged(reservation, stage) }) },
		Abandoned: func() { e.loop.Post(func() { e.host.SnapshotAbandoned(reservation) }) },
	}, nil
}
