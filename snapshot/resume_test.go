package snapshot

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestSourceMakesAnyEarlierChunkAgain(t *testing.T) {
	from := newStore(t)
	from.fill(9, "defg", 40)
	for seed, chunkBytes := range []int{1, 7, 100, 1000, 1 << 20} {
		source := from.source(chunkBytes)
		want := chunks(t, source)
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		for _, at := range append(random.Perm(len(want))[:min(len(want), 20)], len(want), 0, len(want), len(want)-1) {
			must(t, source.seek(ChunkNumber(at)))
			for end := min(at+2*maxMarks, len(want)); at <= end; at++ {
				got, err := source.Next()
				if at == len(want) && !errors.Is(err, io.EOF) || at < len(want) && !bytes.Equal(got, want[at]) {
					t.Fatalf("with chunks of %d bytes, chunk %d of %d differs: %v", chunkBytes, at, len(want), err)
				}
			}
			if len(source.marks) > maxMarks {
				t.Fatalf("it keeps %d marks", len(source.marks))
			}
		}
		if err := source.seek(ChunkNumber(len(want) + 1)); !errors.Is(err, ErrCorrupt) {
			t.Errorf("seeking past the end: %v", err)
		}
	}
}

// dock is a receiving node with room for two snapshots.
type dock struct {
	*Receiver
	store
	reserved              int
	staged                *Stage
	diskFull, reserveLeft bool
	// timers is what waits for its time, and faults is what would have stopped the node.
	timers []func()
	faults []error
}

func newDock(t *testing.T) *dock {
	d, count := &dock{store: newStore(t)}, 0
	d.Receiver = NewReceiver(&Env{
		ElectionTimeout: time.Second,
		Logger:          slog.New(slog.DiscardHandler),
		Reserve: func(*pb.SnapshotOffer) (Reservation, error) {
			if d.reserved == 2 {
				return Reservation{}, refusal.New(refusal.Busy, "no room")
			}
			d.reserved++
			return Reservation{func(stage *Stage) { d.staged = stage }, func() { d.reserved-- }}, nil
		},
		NewStage: func(state *pb.ShardState) (*Stage, error) {
			count++
			stage := d.stage(fmt.Sprint(count), state)
			t.Cleanup(func() { must(t, stage.Discard()) })
			return stage, nil
		},
		DiskFull:     func() bool { return d.diskFull },
		ReserveLeft:  func() bool { return d.reserveLeft },
		After:        func(_ time.Duration, f func()) { d.timers = append(d.timers, f) },
		StorageFault: func(err error) { d.faults = append(d.faults, err) },
	})
	return d
}

// passTime lets every wait run out.
func (d *dock) passTime() {
	for _, f := range d.timers {
		f()
	}
	d.timers = nil
}

var errCut = errors.New("the connection was lost")

func (s store) sender() *Sender {
	env := &Env{State: s.DB, ChunkBytes: 100, ElectionTimeout: time.Second, StorageFault: func(err error) { s.t.Error(err) }}
	sender, err := NewSender(env, Transfer{Group: group}, 1)
	must(s.t, err)
	s.t.Cleanup(sender.Close)
	return sender
}

func (d *dock) accept(offer *pb.SnapshotOffer) *Stream {
	d.t.Helper()
	stream, err := d.Accept(offer)
	must(d.t, err)
	return stream
}

func TestTransferGoesOnWhereEachStreamWasCut(t *testing.T) {
	from, to := newStore(t), newDock(t)
	from.fill(9, "defg", 40)
	want, sender := from.shard(), from.sender()
	from.fill(10, "dh", 3)

	var old *Stream
	for added := 0; to.staged == nil; {
		stream := to.accept(sender.Offer())
		if stream.First() != ChunkNumber(added) {
			t.Fatalf("it asks for chunk %d after %d", stream.First(), added)
		}
		if old != nil {
			// The receiver learns only now that the last stream is dead.
			if err := old.Add(nil); refusal.From(err) == nil {
				t.Fatalf("the old stream got %v", err)
			}
			old.Close()
			to.passTime()
		}
		must(t, sender.Accepted(stream.First()))
		for sent := range 9 {
			chunk, err := sender.Next()
			if arrives := sent < 5; arrives && errors.Is(err, io.EOF) {
				must(t, stream.Finish())
				break
			} else if arrives {
				must(t, errors.Join(err, stream.Add(chunk)))
				added++
			}
		}
		if !sender.StreamEnded(errCut, time.Duration(added)*time.Hour).Resume {
			t.Fatal("the sender gave up on a transfer that makes progress")
		}
		old = stream
	}
	must(t, to.staged.Install(base.Span{Start: "d", End: "p"}))
	if got := to.shard(); !slices.Equal(got, want) || to.reserved != 1 {
		t.Errorf("with %d reservations, got\n%q\nwant\n%q", to.reserved, got, want)
	}
}

func TestSenderGivesUp(t *testing.T) {
	from := newStore(t)
	from.fill(9, "d", 1)
	sender := from.sender()
	if sender.StreamEnded(errCut, 0).Resume {
		t.Error("it resumes what was never accepted")
	}
	must(t, sender.Accepted(0))
	var now time.Duration
	for next := sender.StreamEnded(errCut, now); next.Resume; next = sender.StreamEnded(errCut, now) {
		now += next.Wait
	}
	if now != resumeTimeouts*time.Second {
		t.Errorf("it tried for %v", now)
	}
	for range maxStalls {
		must(t, sender.Accepted(0))
	}
	if sender.StreamEnded(errCut, now).Resume {
		t.Error("it goes on opening streams that carry nothing")
	}
}

func TestSenderResumesOnlyWhatTheReceiverMayStillHave(t *testing.T) {
	from := newStore(t)
	from.fill(9, "d", 1)
	for name, c := range map[string]struct {
		first ChunkNumber
		ended error
		want  Outcome
	}{
		"staged":                     {want: Outcome{Staged: 9}},
		"cut":                        {ended: errCut, want: Outcome{Resume: true}},
		"unavailable":                {ended: refusal.New(refusal.Unavailable, "silence"), want: Outcome{Resume: true}},
		"refused":                    {ended: refusal.New(refusal.Conflict, "not wanted")},
		"dead":                       {ended: fmt.Errorf("dial: %w", syscall.ECONNREFUSED)},
		"asked for a chunk not made": {first: 5, ended: errCut},
	} {
		sender := from.sender()
		if err := sender.Accepted(c.first); errors.Is(err, ErrCorrupt) != (c.first > 0) {
			t.Errorf("%s: Accepted gave %v", name, err)
		}
		if got := sender.StreamEnded(c.ended, 0); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestReceiverThatGivesUpFreesTheSpan(t *testing.T) {
	from := newStore(t)
	from.fill(9, "d", 1)
	for name, c := range map[string]struct {
		diskFull, damaged, diskFails bool
		want                         sharddpb.Refusal_Code
	}{
		"full disk":     {diskFull: true, want: refusal.DiskFull},
		"damaged chunk": {damaged: true, want: refusal.Invalid},
		"failed disk":   {diskFails: true},
	} {
		to, sender := newDock(t), from.sender()
		to.diskFull = c.diskFull
		if c.diskFails {
			to.env.NewStage = func(*pb.ShardState) (*Stage, error) { return nil, syscall.EIO }
		}
		chunk, err := sender.Next()
		must(t, err)
		if c.damaged {
			chunk[0] ^= 1
		}
		stream, err := to.Accept(sender.Offer())
		if err == nil {
			err = stream.Add(chunk)
			stream.Close()
		}
		if err == nil || !c.diskFails && !refusal.Is(err, c.want) || (len(to.faults) > 0) != c.diskFails {
			t.Errorf("%s: the answer is %v, and the faults are %v", name, err, to.faults)
		}
		if to.reserved != 0 || len(to.timers) > 0 {
			t.Errorf("%s: %d reservations and %d timers are left", name, to.reserved, len(to.timers))
		}
	}
}

func TestAFullDiskStillTakesTheController(t *testing.T) {
	to := newDock(t)
	to.diskFull = true
	for id, refused := range map[base.GroupID]bool{base.ControllerGroup: false, group: true} {
		shard := base.Descriptor{Group: id, Space: base.Space{ID: space}}
		stream := to.accept(&pb.SnapshotOffer{State: &pb.ShardState{Shard: wire.DescriptorProto(shard)}})
		if err := stream.use(func(*arrival) error { return nil }); refusal.Is(err, refusal.DiskFull) != refused {
			t.Errorf("staging for group %d ended with %v", id, err)
		}
		stream.Close()
		to.passTime()
	}
}

func TestOnlyASnapshotThatWasLetOntoAFullDiskUsesItsReserve(t *testing.T) {
	for _, fullAtFirst := range []bool{false, true} {
		to := newDock(t)
		to.diskFull, to.reserveLeft = fullAtFirst, true
		shard := base.Descriptor{Group: group, Space: base.Space{ID: space}}
		stream := to.accept(&pb.SnapshotOffer{State: &pb.ShardState{Shard: wire.DescriptorProto(shard)}})
		to.diskFull = true
		if err := stream.use(func(*arrival) error { return nil }); (err == nil) != fullAtFirst {
			t.Errorf("with a disk that was full at first (%v), staging ended with %v", fullAtFirst, err)
		}
		stream.Close()
		to.passTime()
	}
}

func TestWhichTransfersGiveWay(t *testing.T) {
	offer := func(id base.GroupID, term uint64, start, end base.Position) *pb.SnapshotOffer {
		shard := base.Descriptor{Group: id, Space: base.Space{ID: space}, Span: base.Span{Start: start, End: end}}
		return &pb.SnapshotOffer{Term: term, Transfer: term, State: &pb.ShardState{Shard: wire.DescriptorProto(shard)}}
	}
	for name, c := range map[string]struct {
		cut, full, expired bool
		fresh              *pb.SnapshotOffer
		kept               bool
	}{
		"cut, and the shard is offered again":  {cut: true, fresh: offer(7, 4, "d", "p")},
		"cut, and part of its span is offered": {cut: true, fresh: offer(8, 4, "k", "p")},
		"cut, and its place is needed":         {cut: true, full: true, fresh: offer(8, 4, "p", "q")},
		"cut, and its time is up":              {cut: true, expired: true, fresh: offer(8, 4, "p", "q")},
		"cut, and in nobody's way":             {cut: true, fresh: offer(8, 4, "p", "q"), kept: true},
		"open, and a new leader offers":        {fresh: offer(7, 6, "d", "p")},
		"open, and an old leader offers":       {fresh: offer(7, 4, "d", "p"), kept: true},
	} {
		t.Run(name, func(t *testing.T) {
			to, first := newDock(t), offer(7, 5, "d", "p")
			stream := to.accept(first)
			if c.full {
				to.accept(offer(9, 5, "x", "y"))
			}
			if c.cut {
				stream.Close()
			}
			if c.expired {
				to.passTime()
			}
			to.accept(c.fresh)
			first.Resumes = true
			if _, err := to.Accept(first); (err == nil) != c.kept {
				t.Errorf("resuming gave %v", err)
			}
		})
	}
}

func TestPaceLeavesAFifthToABusyNodeAndTakesAllOfAnIdleOne(t *testing.T) {
	const chunk, span = 300 * time.Microsecond, 10 * time.Second
	for _, c := range []struct {
		transfers, workPerSecond int
		share                    float64
	}{{1, 0, 1}, {1, 10, 1}, {1, 1000, 0.8}, {4, 1000, 0.8}} {
		var pace Pace
		var worked time.Duration
		for ready := make([]time.Duration, c.transfers); ready[0] < span; slices.Sort(ready) {
			now := ready[0] + chunk
			ready[0] = now + pace.Rest(ready[0], now, uint64(now.Seconds()*float64(c.workPerSecond)))
			if now > span/2 {
				worked += chunk
			}
		}
		if share := float64(worked) / float64(span/2); share < c.share-0.01 || share > c.share+0.01 {
			t.Errorf("%+v: transfers had %.2f of the time", c, share)
		}
	}
}
