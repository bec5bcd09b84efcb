package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// Obey takes one of the controller's orders, other than to create. Each names the state that it
// applies to, so one that comes late or twice does nothing.
func (r *Replica) Obey(order *pb.Order) {
	if r.noticeLeadership(); !r.seen.Established || r.disputeBars(order) {
		return
	}
	r.figures.changed = true
	r.stir()
	switch wish := order.GetWish().(type) {
	case *pb.Order_Split:
		r.obeySplit(wish.Split)
	case *pb.Order_Open:
		r.obeyOpen()
	case *pb.Order_Reconfigure:
		r.steering.target = wish.Reconfigure
	case *pb.Order_Transfer:
		r.obeyTransfer(base.NodeID(wish.Transfer))
	case *pb.Order_Measure:
		r.obeyMeasure(wish.Measure)
	case *pb.Order_Merge:
		r.obeyMerge(wish.Merge)
	case *pb.Order_Upgrade:
		r.obeyUpgrade(wish.Upgrade)
	}
}

// obeyTransfer passes over a replica whose clock is off, which would hand straight back, and be
// ordered to take over again.
func (r *Replica) obeyTransfer(node base.NodeID) {
	if to, ok := r.raft.Config().On(node); ok && r.canLead(to) && !r.clockOff(to) && r.env.Ticks >= r.steering.restUntil {
		r.transfer(to)
	}
}
