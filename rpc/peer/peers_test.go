package peer

import (
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/snapshot"
)

func (s *stub) awaitInOrder(t *testing.T, count int) {
	t.Helper()
	s.await(t, "every frame arrived", func() bool { return len(s.heard) >= count })
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, e := range s.heard {
		if e.Group != base.GroupID(i) || e.To.Node != s.self.ID() {
			t.Fatalf("message %d is number %d, for node %d", i, e.Group, e.To.Node)
		}
	}
}

func TestFramesQueuedBeforeConnectingArriveInOrder(t *testing.T) {
	a, b := startStub(t, 1), startStub(t, 2)
	a.peers.Greeted(b.self.Node)
	const count = 1000
	for i := range count {
		a.peers.Send(2, wire.Bulk, numbered(i, make([]byte, i*10)))
	}
	a.peers.Send(2, wire.Control, wire.Frame{Notes: []*pb.Note{{}, {}}})
	b.awaitInOrder(t, count)
	b.await(t, "the notes arrived", func() bool { return b.notes == 2 })
}

func TestFrameLargerThanAMessageIsCut(t *testing.T) {
	a, b := startStub(t, 1), startStub(t, 2)
	connect(t, a, b)
	var frame wire.Frame
	data := make([]byte, base.MaxValueBytes)
	for i := 0; frame.Size() <= base.MaxMessageBytes; i++ {
		frame.Messages = append(frame.Messages, numbered(i, data).Messages...)
	}
	a.peers.Send(2, wire.Bulk, frame)
	b.awaitInOrder(t, len(frame.Messages))
}

func TestBulkBacklogIsBoundedAndDoesNotHoldUpControl(t *testing.T) {
	a, b := startStub(t, 1), startStub(t, 2)
	connect(t, a, b)
	// This is how a full budget looks: the loop has not yet run the frames that hold it.
	if err := b.peers.received[wire.Bulk].Acquire(t.Context(), b.peers.maxReceivedBytes()); err != nil {
		t.Fatal(err)
	}
	data := make([]byte, 1<<20)
	const sent = 3 * maxQueuedBytes >> 20
	for i := range sent {
		a.peers.Send(2, wire.Bulk, numbered(i, data))
	}
	a.peers.Send(2, wire.Control, wire.Frame{Notes: []*pb.Note{{}}})
	b.await(t, "only the note arrived", func() bool { return b.notes == 1 && len(b.heard) == 0 })

	b.peers.received[wire.Bulk].Release(b.peers.maxReceivedBytes())
	a.awaitTold(t, "disconnected 2")
}

func TestDeadPeerIsReportedAndFoundAgainElsewhere(t *testing.T) {
	a, b := startStub(t, 1), startStub(t, 2)
	connect(t, a, b)
	a.awaitTold(t, "met 2")
	b.stop()
	a.awaitTold(t, "disconnected 2")
	a.awaitTold(t, "refused 2")

	b = startAs(t, describe(2, 2), base.ClusterID{1})
	connect(t, b, a)
	a.peers.Send(2, wire.Control, numbered(0, nil))
	b.awaitInOrder(t, 1)
}

func TestWrongNodeAtAnAddressGetsNothing(t *testing.T) {
	for name, cluster := range map[string]base.ClusterID{"same cluster": {1}, "another cluster": {2}} {
		t.Run(name, func(t *testing.T) {
			a, other := startStub(t, 1), startAs(t, describe(3, 1), cluster)
			a.peers.Greeted(&sharddpb.Node{Id: 2, Address: other.self.Node.GetAddress()})
			a.peers.Send(2, wire.Control, numbered(0, nil))
			a.awaitTold(t, "refused 2")
			a.peers.peer(2).redial()
			a.await(t, "it was refused again", func() bool { return a.told["refused 2"] > 1 })
			for _, s := range []*stub{a, other} {
				s.stop()
				log := s.log.String()
				if strings.Count(log, "\n") != 1 || !strings.Contains(log, base.ClusterID{1}.String()) || !strings.Contains(log, cluster.String()) {
					t.Errorf("%s should log both clusters, once:\n%s", s.self.Node.GetName(), log)
				}
			}
			if len(other.heard) > 0 || len(other.peers.Nodes()) > 1 || len(a.peers.Nodes()) > 1 {
				t.Errorf("they mixed: %v, %v, %v", other.heard, other.peers.Nodes(), a.peers.Nodes())
			}
		})
	}
}

func TestCutLinkIsSilentAndKeepsOrderWhenHealed(t *testing.T) {
	a, b := startStub(t, 1), startStub(t, 2)
	connect(t, a, b)
	address := b.self.Node.GetAddress()
	conn, _ := a.peers.peer(2).lanes[wire.Bulk].connection(t.Context())
	link := conn.socket.(interface{ Holding() bool })

	a.self.Faults.Set(address, inject.Link{Cut: true})
	a.peers.Send(2, wire.Bulk, numbered(0, nil))
	a.await(t, "the link holds the frame", link.Holding)
	b.peers.Send(1, wire.Bulk, numbered(0, nil))
	a.awaitInOrder(t, 1)
	b.await(t, "nothing crossed the cut", func() bool { return len(b.heard) == 0 })

	a.self.Faults.Set(address, inject.Link{Delay: time.Hour})
	a.peers.Send(2, wire.Bulk, numbered(1, nil))
	b.peers.Send(1, wire.Bulk, numbered(1, nil))
	a.awaitInOrder(t, 2)
	b.await(t, "nothing came early", func() bool { return len(b.heard) == 0 })

	a.self.Faults.Clear()
	a.peers.Send(2, wire.Bulk, numbered(2, nil))
	b.awaitInOrder(t, 3)
	a.await(t, "it saw no failure", func() bool { return a.told["refused 2"]+a.told["disconnected 2"] == 0 })
}

func TestGossipSpreadsCardsAndMoves(t *testing.T) {
	a, b, c := startStub(t, 1), startStub(t, 2), startStub(t, 3)
	knows := func(of *stub) func() bool {
		return func() bool {
			return slices.ContainsFunc(a.peers.Nodes(), func(n *sharddpb.Node) bool { return n.String() == of.self.Node.String() })
		}
	}
	// Node 3 cannot call node 1, which so hears of it only through node 2.
	c.self.Faults.Set(a.self.Node.GetAddress(), inject.Link{Cut: true})
	connect(t, a, b)
	connect(t, c, b)
	a.await(t, "it knows node 3's card", knows(c))

	c.stop()
	again := describe(3, 2)
	again.Faults = c.self.Faults
	c = startAs(t, again, base.ClusterID{1})
	connect(t, c, b)
	a.await(t, "it knows node 3's new address", knows(c))
}

func TestNewerWordOfAnAddressWins(t *testing.T) {
	a := startStub(t, 1)
	for _, step := range []struct {
		address string
		boot    uint64
		from    source
		wins    bool
	}{
		{"a:1", 0, fromLayout, true},
		{"b:1", 0, fromLayout, true},
		{"c:1", 5, fromGossip, true},
		{"d:1", 0, fromLayout, false},
		{"e:1", 4, fromGossip, false},
		{"f:1", 0, fromItself, true},
		{"c:1", 5, fromGossip, false},
		{"g:1", 6, fromGossip, true},
	} {
		a.self.Faults.Set(step.address, inject.Link{Cut: true}) // so that nothing is dialled
		a.peers.learn(card{&sharddpb.Node{Id: 2, Address: step.address}, step.boot}, step.from)
		if got := a.peers.Addresses()[2]; (got == step.address) != step.wins {
			t.Fatalf("after %+v the address is %s", step, got)
		}
	}
}

func TestLongestCardFitsMemberlist(t *testing.T) {
	name := strings.Repeat("n", base.MaxNameBytes)
	node := &sharddpb.Node{Id: uint64(base.MaxNodeID), Name: name, Zone: name, Address: strings.Repeat("h", 253) + ":65535", Machines: []string{name, name}}
	got, ok := unpackCard(card{node, 1 << 63}.pack())
	if !ok || got.boot != 1<<63 || got.node.GetAddress() != node.GetAddress() || got.node.GetName() != name {
		t.Fatalf("got %v, %v", got, ok)
	}
}

func TestSnapshotStream(t *testing.T) {
	a, b := startStub(t, 1), startStub(t, 2)
	staged, broken := make(chan string, 1), errors.New("unreadable")
	var stage Stage = func(offer *pb.SnapshotOffer, accept Accept, next Chunks) error {
		if offer.GetTerm() == 0 {
			return refusal.New(refusal.Conflict, "not wanted")
		} else if offer.GetTerm() == 2 {
			return refusal.New(refusal.Foreign, "too new")
		}
		if err := accept(1); err != nil {
			return err
		}
		var all []byte
		for {
			chunk, err := next()
			if all = append(all, chunk...); errors.Is(err, io.EOF) {
				staged <- string(all)
				return nil
			} else if err != nil {
				staged <- "abandoned"
				return err
			}
		}
	}
	b.stage.Store(&stage)
	connect(t, a, b)
	send := func(term uint64, last error, chunks ...string) error {
		offer := &pb.SnapshotOffer{Term: term, From: &sharddpb.Member{Node: 1}, To: &sharddpb.Member{Node: 2}, State: &pb.ShardState{Shard: &sharddpb.Descriptor{}}}
		skip := func(first snapshot.ChunkNumber) error {
			chunks = chunks[first:]
			return nil
		}
		return a.peers.SendSnapshot(t.Context(), offer, skip, func() (chunk []byte, _ error) {
			if len(chunks) == 0 {
				return nil, last
			}
			chunk, chunks = []byte(chunks[0]), chunks[1:]
			return chunk, nil
		})
	}
	if err := send(1, io.EOF, "had", "ab", "cd"); err != nil || <-staged != "abcd" {
		t.Errorf("a whole snapshot: %v", err)
	}
	if err := send(0, broken); !refusal.Is(err, refusal.Conflict) {
		t.Errorf("a refused offer: %v", err)
	}
	if err := send(1, broken, "had", "ab"); !errors.Is(err, broken) || <-staged != "abandoned" {
		t.Errorf("a snapshot that was cut short: %v", err)
	}
	if err := send(2, broken); !refusal.Is(err, refusal.Foreign) {
		t.Errorf("an offer in a newer format: %v", err)
	}
	b.stop()
	if err := send(1, io.EOF); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("a snapshot for a dead process: %v", err)
	}
	a.stop()
	if log := a.log.String(); !strings.Contains(log, "too new") || strings.Contains(log, "not wanted") {
		t.Errorf("the sender should log only the refusal that lasts:\n%s", log)
	}
}
