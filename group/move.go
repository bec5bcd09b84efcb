package group

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/raft"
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
		if r.meta.CanSplit(wish.Split) && r.parked == "" {
			r.proposeStructural(&pb.Structural{Change: &pb.Structural_Split{Split: wish.Split}})
		}
	case *pb.Order_Open:
		r.obeyOpen()
	case *pb.Order_Reconfigure:
		r.steering.target = wish.Reconfigure
	case *pb.Order_Transfer:
		// A replica whose clock is off would hand straight back, and be ordered to take over again.
		if to, ok := r.raft.Config().On(base.NodeID(wish.Transfer)); ok && r.canLead(to) && !r.clockOff(to) && r.env.Ticks >= r.steering.restUntil {
			r.transfer(to)
		}
	case *pb.Order_Measure:
		r.wantMiddle(wish.Measure.GetByLoad())
	case *pb.Order_Merge:
		r.obeyMerge(wish.Merge)
	case *pb.Order_Upgrade:
		r.obeyUpgrade(wish.Upgrade)
	}
}

// reconfigure takes the next step of a move, if it can be taken now.
func (r *Replica) reconfigure() {
	config := r.raft.Config()
	if config.Index > r.meta.Applied.Index {
		return
	}
	next, ok := config, false
	if target := r.steering.target; config.Joint() {
		// A leader that is leaving hands over first, and its successor takes this step.
		next.Outgoing, ok = nil, slices.Contains(config.Voters, r.self)
	} else if target != nil && base.Index(target.GetConfigIndex()) == config.Index {
		next, ok = r.towards(config, target.GetNodes())
	}
	if !ok {
		return
	}
	if _, err := r.raft.ProposeConfig(next); err == nil {
		r.debug("proposed configuration", "joint", next.Joint(), "learners", len(next.Learners))
		r.steering.target = nil
	}
}

// towards returns the configuration that follows config on the way to voters on the given nodes:
// first with a learner on each new node and, once those have caught up, the joint one.
func (r *Replica) towards(config base.Config, nodes []uint64) (base.Config, bool) {
	next := base.Config{Voters: config.Voters, NextReplica: config.NextReplica}
	var voters []base.Member
	for _, node := range nodes {
		m, exists := config.On(base.NodeID(node))
		if !exists {
			m = base.Member{Node: base.NodeID(node), Replica: next.NextReplica}
			next.NextReplica++
		}
		if voters = append(voters, m); !config.Votes(m) {
			next.Learners = append(next.Learners, m)
		}
	}
	switch {
	case next.NextReplica != config.NextReplica || len(next.Learners) != len(config.Learners):
		return next, true
	case len(voters) == 0 || len(next.Learners) == 0 && len(voters) == len(config.Voters):
		return config, false
	}
	ready := 0
	for _, m := range voters {
		if r.caughtUp(m) {
			ready++
		} else if !config.Votes(m) {
			return config, false
		}
	}
	// The joint configuration cannot be left, or commit anything, without a majority of the new side.
	return base.Config{Voters: voters, Outgoing: config.Voters, NextReplica: config.NextReplica}, ready > len(voters)/2
}

func (r *Replica) responsive(m base.Member, p raft.Progress) bool {
	return p.Active && !p.Passive && r.env.Host.Condition(m.Node).Live
}

// takesLog reports whether m answers, and needs no snapshot.
func (r *Replica) takesLog(m base.Member, p raft.Progress) bool {
	return r.responsive(m, p) && p.Match >= r.seen.First-1 && p.Match > 0
}

// caughtUp reports whether m is close enough behind that waiting for it would not stall commits.
func (r *Replica) caughtUp(m base.Member) bool {
	if m == r.self {
		return true
	}
	p, ok := r.raft.Progress(m)
	return ok && r.takesLog(m, p) &&
		r.raft.LogBytes(p.Match)-r.raft.LogBytes(max(p.Match, r.seen.Commit)) <= r.env.Raft.MaxInflightBytes
}
