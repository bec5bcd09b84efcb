package rpc

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/openfiles"
	"github.com/shardd/shardd/internal/ops/metrics"
	"github.com/shardd/shardd/internal/ops/traces"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire/codec"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

const (
	// handshakeTimeout is how long a connection may take to show that it speaks gRPC.
	handshakeTimeout = 10 * time.Second
	// maxCallsPerConnection bounds the goroutines that one connection can cost. Further calls wait
	// at the client.
	maxCallsPerConnection = 2048
	// maxHeaderBytes is ample for this protocol's metadata and for any tracing that rides with it.
	maxHeaderBytes = 64 << 10
	// drainPoll is how often Drain looks at the count of requests, which keeps that count a bare
	// atomic on the hot path.
	drainPoll = 2 * time.Millisecond
)

// Server serves Data, Admin, Peer, health and reflection on one port. Until it has a Backend it
// answers only Hello and Init.
type Server struct {
	self     peer.Self
	joiner   Joiner
	grpc     *grpc.Server
	listener *listener
	backend  atomic.Pointer[Backend]
	gate     *peer.Gate
	requests *metrics.Requests
	// traces is nil unless the node exports them.
	traces *traces.Exporter

	// intake counts a request from its first byte until one of the budgets below takes it over.
	intake *intake
	// parcelBudget and callBudget bound what all clients together have under way. They are apart
	// because a unary call holds its share while it waits for a parcel's.
	parcelBudget, callBudget *semaphore.Weighted
	// feedBudget bounds the feeds of changes that the node reads for its callers.
	feedBudget *semaphore.Weighted
	// parcelBytes is what is taken of parcelBudget.
	parcelBytes atomic.Int64
	// unsentBytes is the receipts that wait on all streams.
	unsentBytes atomic.Int64
	// unanswered counts parcels that have no receipt yet, and unary calls that have not returned.
	unanswered atomic.Int64
	draining   atomic.Bool
	// inside is held for reading by each call made through InProcess. Those calls end with visit,
	// which each HangUp ends and replaces.
	inside   sync.RWMutex
	visit    context.Context
	endVisit context.CancelFunc

	// ctx ends when streams must end.
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// NewServer returns a server that owns the listener. The caller calls Serve at most once for each
// listener, and Stop.
func NewServer(self peer.Self, joiner Joiner, on net.Listener) *Server {
	self.Memory = self.Memory.OrAmple()
	s := &Server{
		self: self, joiner: joiner,
		gate:         peer.NewGate(self, joiner.Hurry),
		requests:     metrics.NewRequests(),
		intake:       newIntake(self.Memory.Intake),
		parcelBudget: semaphore.NewWeighted(int64(self.Memory.Parcels)),
		feedBudget:   semaphore.NewWeighted(int64(self.Memory.Receipts)),
		callBudget:   semaphore.NewWeighted(int64(self.Memory.Calls)),
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.visit, s.endVisit = context.WithCancel(s.ctx)
	context.AfterFunc(s.ctx, openfiles.Afford(self.Memory.Connections))
	s.Listen(on)
	return s
}

// Listen gives the server a port to Serve on, in place of one that it has hung up.
func (s *Server) Listen(on net.Listener) {
	s.listener = newListener(on, s.intake, s.self.Logger)
	options := codec.ServerOptions()
	if s.self.Certs != nil {
		options = append(options, grpc.Creds(s.gate.Credentials()), grpc.InTapHandle(s.tap))
	}
	s.grpc = grpc.NewServer(append(options,
		grpc.ReadBufferSize(s.self.Memory.SocketBuffer),
		grpc.ConnectionTimeout(handshakeTimeout),
		grpc.MaxConcurrentStreams(maxCallsPerConnection),
		grpc.MaxHeaderListSize(maxHeaderBytes),
		grpc.WaitForHandlers(true),
		grpc.UnaryInterceptor(s.interceptUnary),
		grpc.StreamInterceptor(s.interceptStream),
	)...)
	sharddpb.RegisterDataServer(s.grpc, dataService{Server: s})
	sharddpb.RegisterAdminServer(s.grpc, adminService{Server: s})
	pb.RegisterPeerServer(s.grpc, peerService{Server: s})
	grpc_health_v1.RegisterHealthServer(s.grpc, healthService{Server: s})
	pb.RegisterRecoveryServer(s.grpc, recoveryService{Server: s})
	reflection.Register(s.grpc)
}

// Trace gives the server its node's exporter, which may be nil. It must come before Serve.
func (s *Server) Trace(exporter *traces.Exporter) { s.traces = exporter }

// Attach makes the server that of a member of a cluster. A node that already belongs to one calls
// it before Serve, so that it never answers as empty.
func (s *Server) Attach(backend *Backend) { s.backend.Store(backend) }

// Serve accepts connections until Stop or HangUp, and then returns nil.
func (s *Server) Serve() error {
	port := s.listener
	if err := s.grpc.Serve(port); s.ctx.Err() == nil && !port.closed() {
		return err
	}
	return nil
}

// Drain refuses clients' new requests, and waits until those under way are answered or ctx ends.
// Peers are still served, since the answers may need them.
func (s *Server) Drain(ctx context.Context) {
	s.draining.Store(true)
	for s.unanswered.Load() > 0 {
		if !waiting.Sleep(ctx, drainPoll) {
			return
		}
	}
}

// Refuse ends every wait for room, which a node whose storage has failed will never make.
func (s *Server) Refuse() { s.stop() }

// Stop closes the port and ends every call. Replies that are on their way out get up to grace to
// leave. When it returns, nothing more is posted to the loop from here.
func (s *Server) Stop(grace time.Duration) {
	s.stop()
	s.HangUp(grace)
}

// HangUp closes the port and ends every call, as Stop does, but later calls from inside the process
// are still answered.
func (s *Server) HangUp(grace time.Duration) {
	if grace > 0 {
		// Left alone, GracefulStop waits for ever on a stream that stays open.
		graceful, drained := context.WithTimeout(context.Background(), grace)
		s.workers.Go(func() {
			defer drained()
			s.grpc.GracefulStop()
		})
		<-graceful.Done()
	}
	s.listener.abort()
	s.grpc.Stop()
	s.endInProcess()
	s.workers.Wait()
}

// spawn runs the part of a handler that blocks on its stream, which only the handler's return
// interrupts. Stop waits for it.
func (s *Server) spawn(f func() error) <-chan error {
	result := make(chan error, 1)
	s.workers.Go(func() { result <- f() })
	return result
}

// spawnUntilStopped is spawn for a handler that has nothing left to send when the server stops. The channel
// then gives a refusal, without waiting for f.
func (s *Server) spawnUntilStopped(f func() error) <-chan error {
	result := make(chan error, 2)
	forget := context.AfterFunc(s.ctx, func() { result <- s.shuttingDown() })
	s.workers.Go(func() {
		defer forget()
		result <- f()
	})
	return result
}

// member returns the backend, or the refusal that an empty node gives.
func (s *Server) member() (*Backend, error) {
	if backend := s.backend.Load(); backend != nil {
		return backend, nil
	}
	return nil, s.self.Uninitialised()
}

func (s *Server) shuttingDown() *refusal.Error {
	return refusal.New(refusal.Unavailable, "node %s is shutting down: try another", s.self.Node.GetName())
}

// cluster returns the one that the node belongs to, or zero.
func (s *Server) cluster() base.ClusterID {
	// A node has its backend before it stops showing as halted.
	halted := s.self.Standing().Halted
	if backend := s.backend.Load(); backend != nil {
		return backend.Peers.Cluster()
	}
	return halted
}
