package rpc

import (
	"context"
	"errors"
	"io"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/certs"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/waiting"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

const (
	// maxStreamBytes bounds a stream's parcels, each from when it is read until its receipt is
	// sent. It also bounds the stream's unsent receipts.
	maxStreamBytes = 32 << 20
	// parcelOverhead is added to each parcel's weight. It pays for a small receipt, and makes the
	// budgets bound the number of parcels too: 8,192 on a stream.
	parcelOverhead = 4 << 10
	// fullResponseBytes is the size at which a response takes no more receipts.
	fullResponseBytes = base.MaxMessageBytes / 32
)

// weigh returns a request's share of a budget. One that is too large to be valid still fits.
func (s *Server) weigh(size int) int64 {
	return int64(min(size+parcelOverhead, maxStreamBytes, s.self.Memory.Parcels, s.self.Memory.Calls))
}

func refuseParcel(parcel *sharddpb.Parcel, why *refusal.Error) *sharddpb.Receipt {
	return &sharddpb.Receipt{Id: parcel.GetId(), Refusal: why.Refusal}
}

// vet returns the backend that will take a parcel, or the reason why none will.
func (s *Server) vet(parcel *sharddpb.Parcel) (*Backend, wire.Vetted, *refusal.Error) {
	backend := s.backend.Load()
	switch {
	case backend == nil:
		return nil, wire.Vetted{}, s.self.Uninitialised()
	case s.draining.Load():
		return nil, wire.Vetted{}, s.shuttingDown()
	}
	vetted, refused := backend.Host.Vet(parcel)
	if len(parcel.GetTraces()) > 0 {
		vetted.Arrived = base.TimeOf(time.Now())
	}
	return backend, vetted, refused
}

// Submit takes a parcel from inside the process, as Stream does from the network. It blocks while
// the node's budget is full. reply must not block.
func (s *Server) Submit(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt)) {
	s.submit(parcel, reply, s.inside.RLocker())
}

// submit posts a parcel while it holds guard. A halt detaches the backend, waits for those who hold
// guard, and only then stops the loop. So a parcel is either refused here or answered by the host,
// and never keeps its share of the budget. guard is nil within a call that HangUp waits for anyway.
func (s *Server) submit(parcel *sharddpb.Parcel, reply func(*sharddpb.Receipt), guard sync.Locker) {
	backend, vetted, refused := s.vet(parcel)
	weight := s.weigh(parcel.SizeVT())
	if refused == nil && s.parcelBudget.Acquire(s.ctx, weight) != nil {
		refused = s.shuttingDown()
	}
	if refused != nil {
		reply(refuseParcel(parcel, refused))
		return
	}
	if guard != nil {
		guard.Lock()
		defer guard.Unlock()
	}
	if s.backend.Load() != backend {
		s.parcelBudget.Release(weight)
		reply(refuseParcel(parcel, s.self.Halted()))
		return
	}
	s.unanswered.Add(1)
	t := s.admitted(parcel, weight, time.Now())
	backend.Loop.Post(func() {
		backend.Host.Submit(vetted, func(receipt *sharddpb.Receipt) {
			reply(receipt)
			s.answered(t, receipt)
		})
	})
}

// clientStream is one client's stream: a goroutine reads parcels and hands them to the loop, and
// the handler's own goroutine sends the receipts that the loop leaves here.
type clientStream struct {
	server *Server
	stream grpc.BidiStreamingServer[sharddpb.StreamRequest, sharddpb.StreamResponse]
	budget *semaphore.Weighted
	filled waiting.Signal
	holder certs.Identity
	// readOnly is the answer to commands, if the client's role allows none.
	readOnly *refusal.Error
	// backend is the one that vetted the parcels, and belongs to read. A halt detaches it from the
	// server at any moment, but stops it only once the stream has ended.
	backend *Backend
	watches openWatches

	mu       sync.Mutex
	receipts []*sharddpb.Receipt
	// weight is that of the parcels that receipts answer.
	weight int64
	// unsentBytes is the size of receipts, and of those that are being sent.
	unsentBytes int64
	closed      bool
}

func (s dataService) Stream(stream grpc.BidiStreamingServer[sharddpb.StreamRequest, sharddpb.StreamResponse]) error {
	c := &clientStream{server: s.Server, stream: stream, budget: semaphore.NewWeighted(maxStreamBytes), filled: waiting.NewSignal()}
	c.watches = openWatches{}
	c.holder = s.self.Origin(stream.Context())
	c.readOnly = denied(c.holder.RequireSomewhere(certs.Write, "a command"))
	defer c.close()
	ended := s.spawn(c.read)
	var response sharddpb.StreamResponse
	var spare []*sharddpb.Receipt
	for {
		select {
		case <-c.filled:
			// The loop is likely to be in the middle of a run of receipts.
			runtime.Gosched()
			var err error
			spare, err = c.flush(&response, spare)
			if err != nil {
				return err
			}
		case err := <-ended:
			return err
		case <-s.ctx.Done():
			if _, err := c.flush(&response, spare); err != nil {
				return err
			}
			return s.shuttingDown()
		}
	}
}

func (c *clientStream) read() error {
	defer c.cancelWatches()
	ctx := c.stream.Context()
	meter := meterOf(ctx)
	defer meter.streamEnded()
	for {
		request, err := c.stream.Recv()
		if errors.Is(err, io.EOF) {
			// The whole budget is free once every receipt has been sent.
			return c.budget.Acquire(ctx, maxStreamBytes)
		} else if err != nil {
			return err
		}
		size := request.SizeVT()
		err = c.admit(ctx, request.GetParcels())
		meter.admitted(size)
		if err != nil {
			return err
		}
	}
}

// cancelWatches follows the last parcel that read has posted.
func (c *clientStream) cancelWatches() {
	if backend := c.backend; backend != nil {
		backend.Loop.Post(func() { c.watches.cancelAll(backend.Host) })
	}
}

// admit hands parcels to the loop, in one event unless a budget makes it wait.
func (c *clientStream) admit(ctx context.Context, parcels []*sharddpb.Parcel) error {
	batch := make([]submission, 0, min(len(parcels), maxStreamBytes/parcelOverhead))
	post := func() {
		c.post(batch)
		batch = batch[len(batch):]
	}
	defer post()
	now := time.Now()
	acquire := func(budget *semaphore.Weighted, weight int64) error {
		if budget.TryAcquire(weight) {
			return nil
		}
		post() // What is waited for may be held by these very parcels.
		return budget.Acquire(ctx, weight)
	}
	for _, parcel := range parcels {
		weight := c.server.weigh(parcel.SizeVT())
		if err := acquire(c.budget, weight); err != nil {
			return err
		}
		// A parcel's other fields run only queries, and a watch runs a command only if it says so.
		if c.readOnly != nil && (len(parcel.GetCommands()) > 0 || parcel.GetWatch().GetCommand()) {
			c.deliver(refuseParcel(parcel, c.readOnly), weight, peer.Reading)
			continue
		}
		var needs *parcelNeeds
		backend, vetted, refused := c.server.vet(parcel)
		if refused == nil {
			needs, refused = needsOf(c.holder, vetted)
		}
		if refused != nil {
			c.deliver(refuseParcel(parcel, refused), weight, peer.Reading)
			continue
		}
		c.backend = backend
		// A stream that waits for room holds its message, and all that its window lets in behind that.
		if !c.server.intake.full() {
			if err := acquire(c.server.parcelBudget, weight); err != nil {
				return err
			}
		} else if !c.server.parcelBudget.TryAcquire(weight) {
			c.deliver(refuseParcel(parcel, c.server.tooManyCalls()), weight, peer.Reading)
			continue
		}
		batch = append(batch, submission{vetted, needs, c.server.admitted(parcel, weight, now)})
	}
	return nil
}

type submission struct {
	parcel wire.Vetted
	needs  *parcelNeeds
	ticket *ticket
}

func (c *clientStream) post(batch []submission) {
	if len(batch) == 0 {
		return
	}
	s, backend := c.server, c.backend
	s.unanswered.Add(int64(len(batch)))
	backend.Loop.Post(func() {
		for _, next := range batch {
			t, does := next.ticket, peer.Effect(len(next.parcel.GetCommands()) > 0)
			reply := c.watches.track(next.parcel.Parcel, func(receipt *sharddpb.Receipt) {
				c.deliver(receipt, t.weight, does)
				s.answered(t, receipt)
			})
			if refused := next.needs.check(backend.Host); refused != nil {
				reply(refuseParcel(next.parcel.Parcel, refused))
			} else {
				backend.Host.Submit(next.parcel, reply)
			}
		}
	})
}

// deliver queues a receipt. A small parcel can have a huge one, so admission alone does not bound
// them: past a budget, a large receipt gives way to a refusal that makes the client ask again.
func (c *clientStream) deliver(receipt *sharddpb.Receipt, weight int64, does peer.Effect) {
	size := int64(receipt.SizeVT())
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return
	}
	if size > max(weight, parcelOverhead) && !c.hasRoom() {
		code := refusal.Busy
		if does == peer.Changing {
			code = refusal.Uncertain
		}
		shed := refusal.New(code, "node %s holds too many replies that have not been read: try again", c.server.self.Node.GetName())
		receipt = &sharddpb.Receipt{Id: receipt.GetId(), Refusal: shed.Refusal}
		size = int64(receipt.SizeVT())
	}
	c.receipts = append(c.receipts, receipt)
	c.weight += weight
	c.countUnsent(size)
	c.mu.Unlock()
	c.filled.Raise()
}

// hasRoom reports whether the stream may queue a large receipt. Half of the node's budget is kept for streams that
// have none waiting, so that a few clients that do not read cannot keep it from the others. It needs c.mu.
func (c *clientStream) hasRoom() bool {
	left := int64(c.server.self.Memory.Receipts) - c.server.unsentBytes.Load()
	if c.unsentBytes == 0 {
		return left > 0
	}
	return c.unsentBytes < maxStreamBytes && left > int64(c.server.self.Memory.Receipts/2)
}

// countUnsent needs c.mu.
func (c *clientStream) countUnsent(change int64) {
	c.unsentBytes += change
	c.server.unsentBytes.Add(change)
}

// flush sends the receipts that wait. It takes an empty slice for the next ones, and returns one.
func (c *clientStream) flush(response *sharddpb.StreamResponse, spare []*sharddpb.Receipt) ([]*sharddpb.Receipt, error) {
	c.mu.Lock()
	receipts, weight := c.receipts, c.weight
	c.receipts, c.weight = spare, 0
	c.mu.Unlock()
	for rest := receipts; len(rest) > 0; {
		count, size := 0, 0
		for ; count < len(rest) && size < fullResponseBytes; count++ {
			size += rest[count].SizeVT()
		}
		response.Receipts, rest = rest[:count], rest[count:]
		if err := c.stream.Send(response); err != nil {
			return nil, err
		}
		clear(response.Receipts)
		c.mu.Lock()
		c.countUnsent(-int64(size))
		c.mu.Unlock()
	}
	c.budget.Release(weight)
	return receipts[:0], nil
}

func (c *clientStream) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed, c.receipts = true, nil
	c.countUnsent(-c.unsentBytes)
}
