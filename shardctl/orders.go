package shardctl

import (
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

type wish uint8

const (
	wishCreate wish = iota + 1
	wishOpen
	wishMeasure
	wishSplit
	wishVoters
	wishNoLearners
	wishTransfer
	wishMerge
	wishAbort
)

// orderKey tells a new order from a repeat.
type orderKey struct {
	op     base.OpID
	wish   wish
	config base.Index
}

// due reports whether an order is to be sent now: at once if it is new, and otherwise every few
// ticks. Each order draws a report, so answering every report with one would never end.
func (c *Controller) due(s *shard, op base.OpID, what wish) bool {
	t, key := c.track(s.Group), orderKey{op, what, s.Config.Index}
	if t.ordered == key && c.ticks-t.orderedAt < repeatTicks {
		return false
	}
	t.ordered, t.orderedAt = key, c.ticks
	return true
}

// order sends to the shard's leader or, if none is known, to all its nodes.
func (c *Controller) order(s *shard, order *pb.Order) {
	order.Shard = uint64(s.Group)
	note := &pb.Note{Body: &pb.Note_Order{Order: order}}
	if leader := c.leaderOf(s); leader != 0 {
		c.host.Send(leader, note)
		return
	}
	// A new shard's first voter campaigns as soon as it exists, so the others should exist first.
	for _, m := range slices.Backward(s.Config.Members()) {
		c.host.Send(m.Node, note)
	}
}

func (c *Controller) orderTransfer(s *shard, op base.OpID, to base.NodeID) {
	if c.due(s, op, wishTransfer) {
		c.order(s, &pb.Order{Wish: &pb.Order_Transfer{Transfer: uint64(to)}})
	}
}

// orderVoters asks for one step from the recorded configuration. Once the shard has left that
// configuration the order is void, however late it arrives.
func (c *Controller) orderVoters(s *shard, op base.OpID, what wish, voters []base.NodeID) {
	if c.due(s, op, what) {
		step := &pb.Reconfigure{ConfigIndex: uint64(s.Config.Index), Nodes: convertIDs[uint64](voters)}
		c.order(s, &pb.Order{Wish: &pb.Order_Reconfigure{Reconfigure: step}})
	}
}

func (c *Controller) orderNoLearners(s *shard, op base.OpID) {
	if !s.Config.Joint() {
		c.orderVoters(s, op, wishNoLearners, nodesOf(s.Config.Voters))
	}
}

// dropStrayLearners cleans up after an order that arrived when its move had already been undone.
func (c *Controller) dropStrayLearners() {
	for _, group := range slices.Sorted(maps.Keys(c.lead.unsettled)) {
		if _, unrecorded := c.lead.ahead[group]; unrecorded {
			continue
		}
		s := c.layout.shards[group]
		if s == nil || s.gone() || len(s.Config.Learners) == 0 {
			delete(c.lead.unsettled, group)
		} else if !c.layout.operations.holderOf(group, s.Space.ID).exists() {
			c.orderNoLearners(s, 0)
		}
	}
}
