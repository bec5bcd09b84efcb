package rpc

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"google.golang.org/grpc"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/memory"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/rpc/peer"
)

var allParcelsBytes = int64(memory.Ample().Parcels)

type testStream struct {
	grpc.BidiStreamingClient[sharddpb.StreamRequest, sharddpb.StreamResponse]
	t      *testing.T
	cancel context.CancelFunc
}

func openStream(t *testing.T, to *stub) testStream {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	conn, err := peer.Self{}.Connect(ctx, to.self.Node.GetAddress())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	t.Cleanup(cancel)
	stream, err := sharddpb.NewDataClient(conn).Stream(ctx)
	if err != nil {
		t.Fatal(err)
	}
	return testStream{stream, t, cancel}
}

// send sends count parcels, each made from its ID.
func (s testStream) send(count uint64, parcel func(id uint64) *sharddpb.Parcel) {
	s.t.Helper()
	var parcels []*sharddpb.Parcel
	for id := range count {
		parcels = append(parcels, parcel(id))
	}
	for some := range slices.Chunk(parcels, base.MaxRequestParcels) {
		if err := s.Send(&sharddpb.StreamRequest{Parcels: some}); err != nil {
			s.t.Fatal(err)
		}
	}
}

// finish ends the requests, and returns all the receipts by ID.
func (s testStream) finish() map[uint64]*sharddpb.Receipt {
	s.t.Helper()
	if err := s.CloseSend(); err != nil {
		s.t.Fatal(err)
	}
	receipts := map[uint64]*sharddpb.Receipt{}
	for {
		response, err := s.Recv()
		if errors.Is(err, io.EOF) {
			return receipts
		} else if err != nil {
			s.t.Fatal(err)
		}
		for _, receipt := range response.GetReceipts() {
			if receipts[receipt.GetId()] != nil {
				s.t.Fatalf("parcel %d has two receipts", receipt.GetId())
			}
			receipts[receipt.GetId()] = receipt
		}
	}
}

func query(id uint64) *sharddpb.Parcel {
	return &sharddpb.Parcel{Id: id, Shard: 1, Queries: []byte("q")}
}

func TestFloodIsHeldAtItsBudgetAndThenAnswered(t *testing.T) {
	node := startStub(t, 1)
	const budget = maxStreamBytes / parcelOverhead
	flood, other := openStream(t, node), openStream(t, node)

	node.stalled.Lock()
	flood.send(3*budget, query)
	node.await(t, "the flood has filled its budget", func() bool { return node.server.unanswered.Load() > budget*9/10 })
	admitted := node.server.unanswered.Load()
	other.send(2, func(id uint64) *sharddpb.Parcel { return &sharddpb.Parcel{Id: id, Shard: id} })
	node.await(t, "the other client's parcel got in", func() bool { return node.server.unanswered.Load() == admitted+1 })
	node.stalled.Unlock()

	if got := len(flood.finish()); admitted > budget || got != 3*budget {
		t.Errorf("%d parcels were let in at once, and %d of %d answered", admitted, got, 3*budget)
	}
	if receipts := other.finish(); len(receipts) != 2 || receipts[0].GetRefusal().GetCode() != refusal.Invalid || receipts[1].GetRefusal() != nil {
		t.Errorf("the other client got %v", receipts)
	}
}

func TestUnreadReceiptsAreBounded(t *testing.T) {
	node := startStub(t, 1)
	const count, size = 1000, 1 << 20
	node.mu.Lock()
	node.results = make([]byte, size)
	node.mu.Unlock()
	deaf, gone := openStream(t, node), openStream(t, node)
	deaf.send(count, func(id uint64) *sharddpb.Parcel {
		if id%2 == 1 {
			return &sharddpb.Parcel{Id: id, Shard: 1, Commands: []byte("c")}
		}
		return query(id)
	})
	gone.send(count, query)
	node.await(t, "all were answered", func() bool { return node.submitted == 2*count })
	if unsent := node.server.unsentBytes.Load(); unsent > 2*(maxStreamBytes+2*size) {
		t.Errorf("%d bytes of receipts are held", unsent)
	}

	other := openStream(t, node)
	other.send(1, query)
	if got := len(other.finish()[0].GetResults()); got != size {
		t.Errorf("a client that reads got %d bytes", got)
	}

	// A query can be asked again, but a command whose result was dropped has run.
	receipts := deaf.finish()
	for id, want := range map[uint64]refusal.Code{count - 2: refusal.Busy, count - 1: refusal.Uncertain} {
		if got := receipts[id].GetRefusal().GetCode(); got != want || len(receipts) != count {
			t.Errorf("of %d receipts, number %d has code %v, want %v", len(receipts), id, got, want)
		}
	}
	gone.cancel()
	node.await(t, "the budgets are free again", func() bool {
		return node.server.unsentBytes.Load() == 0 && node.server.parcelBudget.TryAcquire(allParcelsBytes)
	})
}

func TestDrainRefusesNewParcelsAndWaitsForOldOnes(t *testing.T) {
	node := startStub(t, 1)
	early, late := openStream(t, node), openStream(t, node)
	node.stalled.Lock()
	early.send(1, query)
	node.await(t, "the parcel is under way", func() bool { return node.server.unanswered.Load() == 1 })
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		node.server.Drain(t.Context())
		node.server.Stop(patience)
	}()
	node.await(t, "it is draining", node.server.draining.Load)
	late.send(1, query)
	refused := late.finish()[0].GetRefusal()
	node.stalled.Unlock()
	<-stopped

	if refused.GetCode() != refusal.Unavailable {
		t.Errorf("the late parcel got %v", refused)
	}
	if response, err := early.Recv(); err != nil || response.GetReceipts()[0].GetRefusal() != nil {
		t.Errorf("the early parcel got %v, %v", response, err)
	}
}

func TestParcelThatWaitsForRoomOutlastsItsBackend(t *testing.T) {
	node := startStub(t, 1)
	stream, budget := openStream(t, node), node.server.parcelBudget
	if !budget.TryAcquire(allParcelsBytes) {
		t.Fatal("the budget is in use")
	}
	stream.send(1, query)
	// A semaphore gives nothing to a newcomer while another waits.
	node.await(t, "the parcel waits", func() bool { return !budget.TryAcquire(0) })
	node.server.Attach(nil)
	budget.Release(allParcelsBytes)
	if receipts := stream.finish(); len(receipts) != 1 {
		t.Errorf("the client got %v", receipts)
	}
}
