package sim

import (
	"errors"
	"io"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/snapshot"
)

const (
	// chunksInFlight is how many chunks cross in one trip, as a stream's window allows.
	chunksInFlight = 16
	// Snapshots are few and short, so during the storm each trip has these chances on top of the
	// network's faults: of a reset part of the way through, and of a flipped bit.
	resetChance, corruptionChance = 0.1, 0.01
)

// transfers is what a process's snapshots share.
type transfers struct {
	receiver *snapshot.Receiver
	pace     snapshot.Pace
}

// transfer is a snapshot on its way, over streams that can break at any chunk.
type transfer struct {
	host.SnapshotSend
	from, to         *node
	fromLife, toLife *life
	source           *snapshot.Source
	sender           *snapshot.Sender
	// stream is the receiver's end, while one is open.
	stream *snapshot.Stream
}

func (n *node) sendSnapshot(l *life, send host.SnapshotSend) {
	t := &transfer{SnapshotSend: send, from: n, fromLife: l, to: n.nodes[n.placeOf(send.To.Node)]}
	n.after(n.about(n.latency), t.open)
}

func (t *transfer) open() {
	n := t.from
	if n.life != t.fromLife {
		return
	}
	var err error
	t.source, err = snapshot.Open(n.life.disk.State, t.Group, n.tuning.SnapshotChunkBytes)
	if errors.Is(err, snapshot.ErrNoShard) {
		t.end(0)
		return
	}
	n.must(err)
	n.life.held = append(n.life.held, t.source.Close)
	t.sender = snapshot.NewSender(t.source, &pb.SnapshotOffer{
		From: wire.MemberProto(t.From), To: wire.MemberProto(t.To), Term: uint64(t.Term), Transfer: n.rand.Uint64(),
	}, n.electionTimeout())
	n.say("%s offers node %d a snapshot of shard %d at %d", n.name, t.To.Node, t.Group, t.source.State().GetAppliedIndex())
	t.dial()
}

func (t *transfer) dial() {
	t.toLife = t.to.life
	if t.toLife == nil && t.to.refusing || t.to.id != t.To.Node {
		t.end(0)
		return
	}
	t.trip(0, t.offer)
}

// trip calls next on the receiver after a rest and a little more, unless the stream breaks first.
func (t *transfer) trip(rest time.Duration, next func()) {
	n := t.from
	n.after(rest+n.transit(n.place, t.to.place), func() {
		if n.life != t.fromLife || t.toLife == nil || t.to.life != t.toLife || t.toLife.pauses > 0 ||
			n.cut(n.place, t.to.place) || n.cut(t.to.place, n.place) || n.chance(n.network.loss) {
			t.cut()
			return
		}
		t.to.do(t.toLife, next)
	})
}

func (t *transfer) offer() {
	n, l, offer := t.to, t.toLife, t.sender.Offer()
	if l.transfers.receiver == nil {
		reserve := func(offer *pb.SnapshotOffer) (snapshot.Landing, error) { return n.reserveSnapshot(l, offer) }
		l.transfers.receiver = snapshot.NewReceiver(reserve, n.electionTimeout())
	}
	var err error
	t.stream, err = l.transfers.receiver.Accept(offer)
	if err != nil {
		t.refused(err)
		return
	}
	if offer.GetResumes() {
		n.say("%s resumes the snapshot of shard %d at chunk %d", n.name, t.Group, t.stream.First())
		n.reach(event.SnapshotResumed)
	}
	n.must(t.sender.Accepted(t.stream.First()))
	t.trip(0, t.chunks)
}

func (n *node) reserveSnapshot(l *life, offer *pb.SnapshotOffer) (snapshot.Landing, error) {
	reservation, refused := l.host.OfferSnapshot(offer)
	if refused != nil {
		return snapshot.Landing{}, refused
	}
	stage, err := l.disk.NewStage(offer.GetState())
	n.must(err)
	l.held = append(l.held, stage.Discard)
	return snapshot.Landing{
		Stage:  stage,
		Staged: func() { l.host.SnapshotStaged(reservation, stage) },
		Abandoned: func() {
			n.reach(snapshotAbandoned)
			n.must(stage.Discard())
			l.host.SnapshotAbandoned(reservation)
		},
	}, nil
}

// chunks carries one window. A reset loses the end of it, which the sender has already read.
func (t *transfer) chunks() {
	w := t.from.world
	window, last := t.readWindow()
	reset := !w.calm && w.chance(resetChance)
	if reset {
		window = window[:w.rand.IntN(len(window)+1)]
	}
	corrupted := len(window) > 0 && !w.calm && w.chance(corruptionChance)
	if corrupted {
		chunk := pick(w.rand, window...)
		chunk[w.rand.IntN(len(chunk))] ^= 1 << w.rand.IntN(8)
	}
	switch err := t.stage(window, last && !reset); {
	case corrupted && errors.Is(err, snapshot.ErrCorrupt):
		w.reach(snapshotCorrupted)
		t.end(0)
	case err != nil:
		t.refused(err)
	case corrupted:
		w.fail("a chunk with a flipped bit was staged")
	case reset:
		t.cut()
	case last:
		t.end(base.Index(t.source.State().GetAppliedIndex()))
	default:
		work := w.about(w.syncTime)
		t.trip(work+max(w.snapshotRest(t.fromLife, work), w.snapshotRest(t.toLife, work)), t.chunks)
	}
}

func (t *transfer) readWindow() (window [][]byte, last bool) {
	for range chunksInFlight {
		chunk, err := t.source.Next()
		if errors.Is(err, io.EOF) {
			return window, true
		}
		t.from.must(err)
		window = append(window, chunk)
	}
	return window, false
}

func (t *transfer) stage(window [][]byte, last bool) error {
	for _, chunk := range window {
		if err := t.stream.Add(chunk); err != nil {
			return err
		}
	}
	if last {
		return t.stream.Finish()
	}
	return nil
}

func (w *world) snapshotRest(l *life, work time.Duration) time.Duration {
	return l.transfers.pace.Rest(w.now, w.now+work, uint64(l.disk.Log.Commits()))
}

// cut breaks the stream. The receiver may find out only after the sender is back with another.
func (t *transfer) cut() {
	n, to, l := t.from, t.to, t.toLife
	if stream := t.stream; stream != nil && to.life == l {
		n.reach(snapshotCutShort)
		n.after(n.about(pick(n.rand, n.latency, n.electionTimeout())), func() {
			to.do(l, func() { n.after(stream.Cut(), func() { to.do(l, stream.Abandon) }) })
		})
	}
	t.stream = nil
	if n.life != t.fromLife {
		return
	}
	if wait, resume := t.sender.Cut(n.now); resume {
		n.after(wait, t.dial)
	} else {
		t.end(0)
	}
}

func (t *transfer) refused(err error) {
	if _, ok := errors.AsType[*refusal.Error](err); !ok {
		t.to.must(err)
	}
	t.to.say("%s refuses: %v", t.to.name, err)
	t.end(0)
}

func (t *transfer) end(index base.Index) {
	n := t.from
	if n.life != t.fromLife {
		return
	}
	if t.source != nil {
		n.must(t.source.Close())
	}
	if n.chance(n.network.loss) {
		index = 0
	}
	n.after(n.transit(t.to.place, n.place), func() {
		n.do(t.fromLife, func() { t.fromLife.host.SnapshotSent(t.SnapshotSend, index) })
	})
}
