package sim

import (
	"errors"
	"io"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/host"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/snapshot"
)

// chunksInFlight is how many chunks cross in one trip, as a stream's window allows.
const chunksInFlight = 16

// transfer is a snapshot on its way, over a stream that can break at any chunk.
type transfer struct {
	host.SnapshotSend
	from, to         *node
	fromLife, toLife *life
	source           *snapshot.Source
	reservation      *host.Reservation
	stage            *snapshot.Stage
}

func (n *node) sendSnapshot(l *life, send host.SnapshotSend) {
	t := &transfer{SnapshotSend: send, from: n, fromLife: l, to: n.nodes[n.placeOf(send.To.Node)]}
	t.toLife = t.to.life
	n.after(n.about(n.latency), t.open)
}

func (t *transfer) open() {
	n := t.from
	if n.life != t.fromLife {
		return
	}
	var err error
	if t.source, err = snapshot.Open(n.life.disk.State, t.Group, n.tuning.SnapshotChunkBytes); errors.Is(err, snapshot.ErrNoShard) {
		t.end(0)
		return
	}
	n.must(err)
	n.life.held = append(n.life.held, t.source.Close)
	n.say("%s offers node %d a snapshot of shard %d at %d", n.name, t.To.Node, t.Group, t.source.State().GetAppliedIndex())
	t.trip(t.offer)
}

// trip calls next on the receiver a little later, unless the stream breaks first.
func (t *transfer) trip(next func()) {
	n := t.from
	n.after(n.transit(n.place, t.to.place), func() {
		if n.life != t.fromLife || t.toLife == nil || t.to.life != t.toLife || t.to.id != t.To.Node || t.toLife.pauses > 0 ||
			n.cut(n.place, t.to.place) || n.cut(t.to.place, n.place) || n.chance(n.network.loss) {
			t.abandon("snapshot cut short")
			return
		}
		t.to.do(t.toLife, next)
	})
}

func (t *transfer) offer() {
	offer := &pb.SnapshotOffer{
		FormatVersion: snapshot.FormatVersion, From: wire.MemberProto(t.From), To: wire.MemberProto(t.To),
		Term: uint64(t.Term), State: t.source.State(),
	}
	reservation, refused := t.toLife.host.OfferSnapshot(offer)
	if refused != nil {
		t.to.say("%s refuses: %v", t.to.name, refused)
		t.end(0)
		return
	}
	stage, err := t.toLife.disk.NewStage(offer.GetState())
	t.to.must(err)
	t.reservation, t.stage = reservation, stage
	t.toLife.held = append(t.toLife.held, stage.Discard)
	t.trip(t.chunks)
}

func (t *transfer) chunks() {
	w := t.from.world
	for range chunksInFlight {
		chunk, err := t.source.Next()
		if errors.Is(err, io.EOF) {
			w.must(t.stage.Finish())
			t.toLife.host.SnapshotStaged(t.reservation, t.stage)
			t.end(base.Index(t.source.State().GetAppliedIndex()))
			return
		}
		w.must(err)
		if w.chance(w.network.duplication / chunksInFlight) {
			chunk[w.rand.IntN(len(chunk))] ^= 1 << w.rand.IntN(8)
			if err := t.stage.Add(chunk); !errors.Is(err, snapshot.ErrCorrupt) {
				w.fail("a chunk with a flipped bit gave %v", err)
			}
			t.abandon("snapshot chunk corrupted")
			return
		}
		w.must(t.stage.Add(chunk))
	}
	t.trip(t.chunks)
}

func (t *transfer) abandon(path string) {
	if t.stage != nil && t.to.life == t.toLife {
		t.to.reach(path)
		t.to.must(t.stage.Discard())
		t.to.do(t.toLife, func() { t.toLife.host.SnapshotAbandoned(t.reservation) })
	}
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
