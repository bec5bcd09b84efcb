package rpc

import (
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/ops/metrics"
	sharddpb "github.com/shardd/shardd/proto"
)

// Requests returns the metrics of what the server is asked.
func (s *Server) Requests() *metrics.Requests { return s.requests }

// Budgets returns those that all clients share.
func (s *Server) Budgets() []base.Budget {
	return []base.Budget{
		{Name: "intake", Used: int(s.intake.bytes.Load()), Limit: s.self.Memory.Intake},
		{Name: "parcels", Used: int(s.parcelBytes.Load()), Limit: s.self.Memory.Parcels},
		{Name: "receipts", Used: int(s.unsentBytes.Load()), Limit: s.self.Memory.Receipts},
	}
}

// ticket stands for a parcel that holds a share of the node's budget, until its first receipt.
type ticket struct {
	weight int64
	timer  metrics.Timer
}

// admitted takes a parcel whose share has been acquired.
func (s *Server) admitted(parcel *sharddpb.Parcel, weight int64, now time.Time) *ticket {
	s.parcelBytes.Add(weight)
	return &ticket{weight, s.requests.Parcel(parcel, now)}
}

// answered gives a parcel's share back. A watch's second receipt finds none left.
func (s *Server) answered(t *ticket, receipt *sharddpb.Receipt) {
	if t.weight == 0 {
		return
	}
	s.requests.Answered(t.timer, receipt)
	s.parcelBytes.Add(-t.weight)
	s.parcelBudget.Release(t.weight)
	s.unanswered.Add(-1)
	t.weight = 0
}
