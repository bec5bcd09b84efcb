package shardctl

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// registration is this node's effort to appear in the layout as it is.
type registration struct {
	// term is that of the leader that was last asked, and next is when to ask it again.
	term base.Term
	next tick
	// warned and dismissed each keep a lasting problem to one line of the log.
	warned, dismissed bool
}

func (c *Controller) register() {
	r, recorded := &c.registration, c.layout.nodes[c.self]
	if recorded.GetRetired() {
		c.announceRetirement(recorded)
		return
	}
	leader, term := c.Leader()
	if leader == 0 || (term == r.term && c.ticks < r.next) {
		return
	}
	r.term, r.next = term, c.ticks+repeatTicks
	name := c.opts.Self.GetName()
	if holder := c.layout.member(name); holder != nil && holder.GetId() != uint64(c.self) && !r.warned {
		if c.host.Live(idOf(holder)) {
			r.warned = true
			c.opts.Logger.Error("a live node already has this name, so this one cannot join; stop that node, or start this one with an empty data directory and another name", "name", name, "holder", holder.GetAddress())
		}
	}
	if !proto.Equal(recorded.GetNode(), c.opts.Self) {
		c.host.Send(leader, &pb.Note{Body: &pb.Note_Register{Register: c.opts.Self}})
	}
}

func (c *Controller) announceRetirement(recorded *pb.NodeRow) {
	if c.registration.dismissed {
		return
	}
	c.registration.dismissed = true
	if name := c.opts.Self.GetName(); recorded.GetRemoved() {
		c.opts.Logger.Error("this node has been removed from the cluster; stop it, and empty its data directory before it joins again", "name", name)
	} else {
		c.opts.Logger.Error("another node has replaced this one; stop it, and start it with an empty data directory and a new name", "name", name, "replacement", c.layout.member(name).GetAddress())
	}
}

func (c *Controller) receiveRegister(from base.NodeID, node *sharddpb.Node) {
	if c.lead != nil && node.GetId() == uint64(from) && node.GetName() != "" {
		c.lead.joining[from], c.dirty = node, true
	}
}

// admitNodes records registrations. Those that it passes over are sent again.
func (c *Controller) admitNodes(d *draft) {
	taken := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(c.lead.joining)) {
		node, recorded := c.lead.joining[id], c.layout.nodes[id]
		if d.full() || taken[node.GetName()] || recorded.GetRetired() || proto.Equal(recorded.GetNode(), node) {
			continue
		}
		if holder := c.layout.member(node.GetName()); holder != nil && holder.GetId() != node.GetId() {
			if c.fresh() || c.host.Live(idOf(holder)) {
				continue
			}
			c.opts.Logger.Warn("retiring a node whose name a new one has taken", "name", node.GetName(), "old", holder.GetId(), "new", id)
			former := proto.CloneOf(c.layout.nodes[idOf(holder)])
			former.Retired, former.Replacement = true, cmp.Or(former.GetReplacement(), uint64(id))
			d.put(nodeRow(former))
		}
		taken[node.GetName()] = true
		d.put(nodeRow(&pb.NodeRow{Node: node, Drain: recorded.GetDrain(), Replacement: recorded.GetReplacement()}))
	}
	clear(c.lead.joining)
}
