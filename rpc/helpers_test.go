package rpc

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for anything, on a machine that may be very busy.
const patience = time.Minute

// stub is a node with a real server and transport, and a host that only keeps what it is told.
type stub struct {
	Host
	Joiner
	peer.Receiver
	self    peer.Self
	peers   *peer.Peers
	server  *Server
	backend *Backend
	stop    func()

	events chan func()
	// stalled is held to keep the loop from running events.
	stalled sync.Mutex
	// results is what every parcel is answered with.
	results []byte

	mu        sync.Mutex
	submitted int
}

func startStub(t *testing.T, id base.NodeID) *stub {
	t.Helper()
	port, err := ports.Reserve(1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Release)
	listener, err := net.Listen("tcp", port.Address(0))
	if err != nil {
		t.Fatal(err)
	}
	s := &stub{events: make(chan func(), 1<<16)}
	s.self.Node = &sharddpb.Node{Id: uint64(id), Name: fmt.Sprintf("n%d", id), Address: listener.Addr().String()}
	s.self.Logger = slog.New(slog.DiscardHandler)
	if s.peers, err = peer.NewPeers(s.self, base.ClusterID{1}, s, s, nil); err != nil {
		t.Fatal(err)
	}
	s.server, s.backend = NewServer(s.self, s, listener), &Backend{Peers: s.peers, Loop: s, Host: s}
	s.server.Attach(s.backend)
	var running sync.WaitGroup
	running.Go(func() {
		if err := s.server.Serve(); err != nil {
			t.Error(err)
		}
	})
	running.Go(func() {
		for event := range s.events {
			s.stalled.Lock()
			event()
			s.stalled.Unlock()
		}
	})
	s.stop = sync.OnceFunc(func() {
		s.server.Stop(0)
		s.peers.Close()
		close(s.events)
		running.Wait()
	})
	t.Cleanup(s.stop)
	return s
}

func (s *stub) Post(event func()) { s.events <- event }

func (*stub) Vet(parcel *sharddpb.Parcel) (wire.Vetted, *refusal.Error) {
	if parcel.GetShard() == 0 {
		return wire.Vetted{}, refusal.New(refusal.Invalid, "no shard")
	}
	return wire.Vetted{Parcel: parcel}, nil
}

func (s *stub) Submit(parcel wire.Vetted, reply func(*sharddpb.Receipt)) {
	s.mu.Lock()
	results := s.results
	s.mu.Unlock()
	reply(&sharddpb.Receipt{Id: parcel.GetId(), Results: results})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.submitted++
}

// await waits for a condition, which may look at what the stub has kept.
func (s *stub) await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	for {
		s.mu.Lock()
		held := holds()
		s.mu.Unlock()
		if held {
			return
		}
		if !waiting.Sleep(ctx, 2*time.Millisecond) {
			t.Fatalf("%s: it never came true that %s", s.self.Node.GetName(), what)
		}
	}
}
