package peer

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/inject"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
	"github.com/shardd/shardd/internal/testkit/ports"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/internal/wire/codec"
	sharddpb "github.com/shardd/shardd/proto"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience is how long a test waits for anything, on a machine that may be very busy.
const patience = time.Minute

// stub is a node with a real transport, and a host that only keeps what it is told.
type stub struct {
	pb.UnimplementedPeerServer
	self  Self
	peers *Peers
	gate  *Gate
	// stage takes in snapshots.
	stage atomic.Pointer[Stage]
	// handlers is the parts of handlers that were spawned.
	handlers sync.WaitGroup
	stop     func()

	events chan func()
	// retired is the ID of the one node that has left the cluster, if any has.
	retired atomic.Uint64

	mu    sync.Mutex
	log   strings.Builder
	heard []wire.Envelope
	notes int
	told  map[string]int
}

func describe(id base.NodeID, boot uint64) Self {
	node := &sharddpb.Node{Id: uint64(id), Name: fmt.Sprintf("n%d", id), Zone: fmt.Sprintf("z%d", id), Machines: []string{"kv"}}
	return Self{Node: node, Boot: boot, Faults: new(inject.Faults)}
}

func startStub(t *testing.T, id base.NodeID) *stub {
	return startAs(t, describe(id, 1), base.ClusterID{1})
}

func startAs(t *testing.T, self Self, cluster base.ClusterID) *stub {
	t.Helper()
	// The port stays held, so that a stub that has stopped is found to be dead.
	port, err := ports.Reserve(1)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Release)
	listener, err := net.Listen("tcp", port.Address(0))
	if err != nil {
		t.Fatal(err)
	}
	s := &stub{self: self, events: make(chan func(), 1<<16), told: map[string]int{}}
	s.self.Node.Address = listener.Addr().String()
	s.self.Logger = slog.New(slog.NewTextHandler(s, nil))
	if s.peers, err = NewPeers(s.self, cluster, s, s, nil); err != nil {
		t.Fatal(err)
	}
	s.gate = NewGate(s.self, func() {})
	options := append(codec.ServerOptions(), grpc.WaitForHandlers(true), grpc.StreamInterceptor(s.admit))
	if self.Certs != nil {
		options = append(options, grpc.Creds(s.gate.Credentials()))
	}
	server := grpc.NewServer(options...)
	pb.RegisterPeerServer(server, s)
	var running sync.WaitGroup
	running.Go(func() {
		_ = server.Serve(listener) // It ends when the stub stops.
	})
	running.Go(func() {
		for event := range s.events {
			event()
		}
	})
	s.stop = sync.OnceFunc(func() {
		_ = listener.Close() // Serve may not have begun.
		server.Stop()
		s.handlers.Wait()
		s.peers.Close()
		close(s.events)
		running.Wait()
	})
	t.Cleanup(s.stop)
	return s
}

func (s *stub) admit(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	ctx := stream.Context()
	if _, refused := s.self.Client(ctx); refused != nil {
		return refused
	}
	if err := cmp.Or(s.gate.Admit(ctx, s.peers.cluster), s.gate.AdmitPeer(ctx, s.peers)); err != nil {
		return err
	}
	return handle(service, stream)
}

func (s *stub) spawn(f func() error) <-chan error {
	result := make(chan error, 1)
	s.handlers.Go(func() { result <- f() })
	return result
}

func (s *stub) Frames(stream pb.Peer_FramesServer) error {
	return s.peers.ServeFrames(stream, s.spawn, 0)
}

func (s *stub) Gossip(stream pb.Peer_GossipServer) error { return s.peers.ServeGossip(stream) }

func (s *stub) Snapshot(stream pb.Peer_SnapshotServer) error {
	return s.peers.ServeSnapshot(stream, s.spawn, *s.stage.Load())
}

func (s *stub) Post(event func()) { s.events <- event }

func (s *stub) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.Write(p)
}

func (s *stub) Receive(_ base.NodeID, frame wire.Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.heard = append(s.heard, frame.Messages...)
	s.notes += len(frame.Notes)
}

func (s *stub) Meet(node base.NodeID)         { s.tell("met", node) }
func (s *stub) Disconnected(node base.NodeID) { s.tell("disconnected", node) }
func (s *stub) Refused(node base.NodeID)      { s.tell("refused", node) }

func (s *stub) Retired(node base.NodeID) bool { return s.retired.Load() == uint64(node) }

func (s *stub) tell(what string, node base.NodeID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.told[fmt.Sprint(what, " ", node)]++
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

func (s *stub) awaitTold(t *testing.T, what string) {
	t.Helper()
	s.await(t, "it was told: "+what, func() bool { return s.told[what] > 0 })
}

// connect makes each of two stubs dial the other.
func connect(t *testing.T, a, b *stub) {
	t.Helper()
	a.peers.Greeted(b.self.Node)
	for _, pair := range [][2]*stub{{a, b}, {b, a}} {
		for _, l := range pair[0].peers.peer(pair[1].self.ID()).lanes {
			pair[0].await(t, "its lanes are connected", l.connected)
		}
	}
}

// numbered returns a frame of one append, whose group serves as its number.
func numbered(number int, data []byte) wire.Frame {
	return wire.Frame{Messages: []wire.Envelope{{Group: base.GroupID(number), Message: raft.Message{
		Kind: raft.MsgAppend, Entries: []raft.Entry{{Kind: raft.EntryCommands, Data: data}},
	}}}}
}
