package peer

import (
	"errors"
	"testing"

	"github.com/shardd/shardd/internal/wire"
)

func (s *stub) awaitShuns(t *testing.T, other *stub) {
	t.Helper()
	for _, l := range s.peers.peer(other.self.ID()).lanes {
		s.await(t, "it stopped dialling", func() bool {
			_, err := l.connection(t.Context())
			return errors.Is(err, errRetired)
		})
	}
	if nodes := s.peers.Nodes(); len(nodes) != 1 || len(s.peers.Addresses()) != 0 {
		t.Errorf("it still lists %v", nodes)
	}
}

func TestRetiredNodeIsNeitherListedNorRedialled(t *testing.T) {
	a, b := startStub(t, 1), startStub(t, 2)
	connect(t, a, b)
	a.retired.Store(2)
	a.Post(func() { a.peers.Registered(nil) })
	b.stop()
	a.awaitShuns(t, b)

	// While it calls it is answered, or it could never learn that it has left.
	back := startAs(t, describe(2, 2), a.peers.cluster)
	back.peers.Greeted(a.self.Node)
	a.await(t, "it called back", a.peers.peer(2).lanes[wire.Control].connected)
	if nodes := a.peers.Nodes(); len(nodes) != 1 {
		t.Errorf("it lists %v", nodes)
	}
}

func TestNodeThatIsHeardOfAfterItsRetirementIsNotMet(t *testing.T) {
	a, b := startStub(t, 1), startStub(t, 2)
	b.stop()
	a.retired.Store(2)
	a.peers.Greeted(b.self.Node)
	a.awaitShuns(t, b)
	a.await(t, "the host was never told of it", func() bool { return a.told["met 2"] == 0 })
}
