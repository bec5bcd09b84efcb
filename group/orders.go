package group

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// Obey takes one of the controller's orders, other than the order to create. Each order names the state
// that it applies to, so one that comes late or twice does nothing.
func (r *Replica) Obey(order *pb.Order) {
	r.noticeLeadership()
	// A split or a merge would spread a dispute, and a move would pick its winner by chance.
	reshapes := order.GetSplit() != nil || order.GetReconfigure() != nil || order.GetMerge().GetStep() == pb.MergeStep_STEP_BEGIN
	if !r.seen.Established || r.meta.Disputed() && reshapes {
		return
	}
	r.stats.changed = true
	r.wake()
	switch wish := order.GetWish().(type) {
	case *pb.Order_Split:
		if r.meta.CanSplit(wish.Split) && !r.life.parked() {
			r.proposeStructural(&pb.Structural{Change: &pb.Structural_Split{Split: wish.Split}})
		}
	case *pb.Order_Open:
		if r.meta.Loading.Whole {
			r.proposeStructural(&pb.Structural{Change: &pb.Structural_Open{Open: &pb.Open{}}})
		}
	case *pb.Order_Reconfigure:
		r.leader.target = wish.Reconfigure
	case *pb.Order_Transfer:
		// A replica whose clock is off would hand straight back, and be ordered to take over again.
		to, ok := r.raft.Config().On(base.NodeID(wish.Transfer))
		if ok && r.members.canLeadWell(to) && r.env.Ticks >= r.leader.restUntil {
			r.transfer(to)
		}
	case *pb.Order_Measure:
		r.obeyMeasure(wish.Measure)
	case *pb.Order_Merge:
		r.obeyMerge(wish.Merge)
	case *pb.Order_Seal:
		if r.meta.CanSeal() && !r.life.parked() {
			r.proposeStructural(&pb.Structural{Change: &pb.Structural_Seal{Seal: wish.Seal}})
		}
	case *pb.Order_Keep:
		r.obeyKeep(wish.Keep)
	case *pb.Order_Upgrade:
		r.obeyUpgrade(wish.Upgrade)
	}
}
