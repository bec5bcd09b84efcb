package sim

import (
	"errors"
	"io"
	"log/slog"
	"syscall"
	"time"

	"github.com/shardd/shardd/group"
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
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
	env      *snapshot.Env
	receiver *snapshot.Receiver
	pace     snapshot.Pace
}

// errStreamBroke is how a sender learns that a stream broke.
var errStreamBroke = errors.New("the connection was lost")

// startTransfers connects the snapshot package to a process, as a real node does.
func (n *node) startTransfers(l *life) {
	l.transfers.env = &snapshot.Env{
		State: l.disk.State, ChunkBytes: n.tuning.SnapshotChunkBytes, ElectionTimeout: n.electionTimeout(),
		Logger:  slog.New(nodeLog{trace: &n.trace, node: n.name}),
		Reserve: func(offer *pb.SnapshotOffer) (snapshot.Reservation, error) { return n.reserveSnapshot(l, offer) },
		NewStage: func(state *pb.ShardState) (*snapshot.Stage, error) {
			stage, err := l.disk.NewStage(state)
			n.must(err)
			l.held = append(l.held, stage.Discard)
			return stage, nil
		},
		DiskFull:     func() bool { return n.full },
		ReserveLeft:  func() bool { return n.free >= group.SpentReserveBytes },
		After:        func(wait time.Duration, f func()) { n.after(wait, func() { n.do(l, f) }) },
		StorageFault: n.must,
	}
	l.transfers.receiver = snapshot.NewReceiver(l.transfers.env)
}

func (n *node) reserveSnapshot(l *life, offer *pb.SnapshotOffer) (snapshot.Reservation, error) {
	reservation, refused := l.host.OfferSnapshot(offer)
	if refused != nil {
		return snapshot.Reservation{}, refused
	}
	return snapshot.Reservation{
		Staged: func(stage *snapshot.Stage) { l.host.SnapshotStaged(reservation, stage) },
		Abandoned: func() {
			n.reach(snapshotAbandoned)
			l.host.SnapshotAbandoned(reservation)
		},
	}, nil
}

// transfer is the network between a snapshot's Sender and a Receiver. Its streams can break at any chunk.
type transfer struct {
	host.SnapshotSend
	from, to         *node
	fromLife, toLife *life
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
	t.sender, err = snapshot.NewSender(n.life.transfers.env, snapshot.Transfer(t.SnapshotSend), n.rand.Uint64())
	if err != nil {
		t.report(0)
		return
	}
	n.life.held = append(n.life.held, func() error { t.sender.Close(); return nil })
	n.say("%s offers node %d a snapshot of shard %d at %d", n.name, t.To.Node, t.Group, t.sender.Offer().GetState().GetAppliedIndex())
	t.dial()
}

func (t *transfer) dial() {
	t.toLife = t.to.life
	switch {
	case t.toLife == nil && t.to.refusing:
		t.ended(syscall.ECONNREFUSED)
	case t.to.id != t.To.Node:
		t.ended(refusal.New(refusal.Foreign, "another node has the address"))
	default:
		t.trip(0, t.offer)
	}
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
	var err error
	t.stream, err = t.toLife.transfers.receiver.Accept(t.sender.Offer())
	if err != nil {
		t.ended(err)
		return
	}
	t.from.must(t.sender.Accepted(t.stream.First()))
	t.trip(0, t.chunks)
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
	case refusal.Is(err, refusal.Invalid) && !corrupted:
		w.fail("a sound snapshot was taken for damaged: %v", err)
	case refusal.Is(err, refusal.Invalid):
		w.reach(snapshotCorrupted)
		t.ended(err)
	case err != nil:
		t.ended(err)
	case corrupted:
		w.fail("a chunk with a flipped bit was staged")
	case reset:
		t.cut()
	case last:
		t.ended(nil)
	default:
		work := w.about(w.syncTime)
		t.trip(work+max(w.snapshotRest(t.fromLife, work), w.snapshotRest(t.toLife, work)), t.chunks)
	}
}

func (t *transfer) readWindow() (window [][]byte, last bool) {
	for range chunksInFlight {
		chunk, err := t.sender.Next()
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
		n.after(n.about(pick(n.rand, n.latency, n.electionTimeout())), func() { to.do(l, stream.Close) })
	}
	t.stream = nil
	t.ended(errStreamBroke)
}

// ended tells the sender how a stream ended, and does what it decides.
func (t *transfer) ended(err error) {
	n := t.from
	if t.stream != nil {
		t.stream.Close()
		t.stream = nil
	}
	if n.life != t.fromLife {
		return
	}
	if err != nil {
		n.say("%s's snapshot of shard %d for node %d stops: %v", n.name, t.Group, t.To.Node, err)
	}
	outcome := t.sender.StreamEnded(err, n.now)
	if outcome.Resume {
		n.after(outcome.Wait, t.dial)
		return
	}
	t.sender.Close()
	t.report(outcome.Staged)
}

// report tells the sender's host which index was staged, or zero. The receiver's last answer may be lost.
func (t *transfer) report(index base.Index) {
	n := t.from
	if n.chance(n.network.loss) {
		index = 0
	}
	n.after(n.transit(t.to.place, n.place), func() {
		n.do(t.fromLife, func() { t.fromLife.host.SnapshotSent(t.SnapshotSend, index) })
	})
}
