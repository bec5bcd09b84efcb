package shardctl

import (
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// orderKind is what an order asks for.
type orderKind uint8

const (
	orderCreate orderKind = iota + 1
	orderOpen
	orderMeasure
	orderSplit
	orderVoters
	orderNoLearners
	orderTransfer
	orderMerge
	orderAbort
)

// orderKey tells a new order from a repeat.
type orderKey struct {
	op     base.OpID
	kind   orderKind
	config base.Index
}

// sentOrder is the last order that a shard was sent, and when.
type sentOrder struct {
	key orderKey
	at  observe.Tick
}

// orders sends orders to shards, and paces their repeats.
type orders struct {
	*observe.View
	send func(to base.NodeID, note *pb.Note)
	last map[base.GroupID]sentOrder
	// withLearners holds the shards that have been reported with learners.
	withLearners map[base.GroupID]bool
}

func newOrders(v *observe.View, send func(base.NodeID, *pb.Note)) *orders {
	return &orders{View: v, send: send, last: map[base.GroupID]sentOrder{}, withLearners: map[base.GroupID]bool{}}
}

// noteReport learns from a shard's report whether to repeat its order at once, and whether it has learners.
func (o *orders) noteReport(d base.Descriptor, news observe.ReportNews) {
	if news.Unblocked {
		delete(o.last, d.Group)
	}
	if news.NewerDescriptor && len(d.Config.Learners) > 0 {
		o.withLearners[d.Group] = true
	}
}

// repeat sends an order at once if it is new, and otherwise every few ticks. Each order draws a report,
// so answering every report with one would never end.
func (o *orders) repeat(s *layout.Shard, op base.OpID, what orderKind, order *pb.Order) {
	last, key := o.last[s.Group], orderKey{op, what, s.Config.Index}
	if last.key != key || o.Ticks-last.at >= repeatTicks {
		o.last[s.Group] = sentOrder{key, o.Ticks}
		o.once(s, order)
	}
}

// once sends an order to the shard's leader or, if none is known, to all its nodes.
func (o *orders) once(s *layout.Shard, order *pb.Order) {
	order.Shard = uint64(s.Group)
	note := &pb.Note{Body: &pb.Note_Order{Order: order}}
	if leader := o.LeaderOf(s); leader != 0 {
		o.send(leader, note)
		return
	}
	// A new shard's first voter campaigns as soon as it exists, so the others should exist first.
	for _, m := range slices.Backward(s.Config.Members()) {
		o.send(m.Node, note)
	}
}

func (o *orders) transfer(s *layout.Shard, op base.OpID, to base.NodeID) {
	o.repeat(s, op, orderTransfer, &pb.Order{Wish: &pb.Order_Transfer{Transfer: uint64(to)}})
}

// reconfigure asks for one step from the recorded configuration. Once the shard has left that
// configuration the order is void, however late it arrives.
func (o *orders) reconfigure(s *layout.Shard, op base.OpID, what orderKind, voters []base.NodeID) {
	step := &pb.Reconfigure{ConfigIndex: uint64(s.Config.Index), Nodes: layout.ConvertIDs[uint64](voters)}
	o.repeat(s, op, what, &pb.Order{Wish: &pb.Order_Reconfigure{Reconfigure: step}})
}

func (o *orders) dropLearners(s *layout.Shard, op base.OpID) {
	if !s.Config.Joint() {
		o.reconfigure(s, op, orderNoLearners, layout.NodesOf(s.Config.Voters))
	}
}

// dropStrayLearners cleans up after an order that arrived when its move had already been undone.
func (o *orders) dropStrayLearners() {
	for _, group := range slices.Sorted(maps.Keys(o.withLearners)) {
		if o.Unrecorded(group) {
			continue
		}
		s := o.Layout.Shards[group]
		if s == nil || s.Gone() || len(s.Config.Learners) == 0 {
			delete(o.withLearners, group)
		} else if !o.Layout.Operations.HolderOf(group, s.Space.ID).Exists() {
			o.dropLearners(s, 0)
		}
	}
}
