package rpc

import (
	"testing"

	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/internal/wire"
	sharddpb "github.com/shardd/shardd/proto"
)

// haltingHost halts its node just after it has vetted a parcel.
type haltingHost struct {
	*stub
	halt func()
}

func (h haltingHost) Vet(parcel *sharddpb.Parcel) (wire.Vetted, *refusal.Error) {
	defer h.halt()
	return h.stub.Vet(parcel)
}

// stoppedLoop runs nothing more.
type stoppedLoop struct{}

func (stoppedLoop) Post(func()) {}

func TestEmbeddedParcelThatMeetsAHaltIsRefusedAndKeepsNoBudget(t *testing.T) {
	node := startStub(t, 1)
	s := node.server
	s.Attach(&Backend{Peers: node.peers, Loop: stoppedLoop{}, Host: haltingHost{node, func() {
		s.Attach(nil)
		s.HangUp(0)
	}}})
	var receipt *sharddpb.Receipt
	s.Submit(query(1), func(r *sharddpb.Receipt) { receipt = r })
	if receipt.GetRefusal() == nil {
		t.Errorf("the parcel got the receipt %v, want a refusal", receipt)
	}
	if s.unanswered.Load() != 0 || s.parcelBytes.Load() != 0 || !s.parcelBudget.TryAcquire(allParcelsBytes) {
		t.Errorf("%d parcels of %d bytes still count against the node", s.unanswered.Load(), s.parcelBytes.Load())
	}
}
