package shardctl

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// registration is this node's effort to appear in the layout as it is.
type registration struct {
	// term is that of the leader that was last asked, and next is when to ask again.
	term base.Term
	next tick
	// explained is the last reason that was logged for not being a member. It keeps a lasting
	// problem to one line of the log.
	explained string
}

func (c *Controller) register() {
	r, recorded := &c.registration, c.layout.nodes[c.self]
	leader, term := c.Leader()
	if term == r.term && c.ticks < r.next {
		return
	}
	r.term, r.next = term, c.ticks+repeatTicks
	if recorded.GetRemoved() {
		c.explain("this node has been removed from the cluster, and no shard has a replica here; stop it, " +
			"and give it a new data directory if it is to join again")
		return
	}
	if !recorded.GetRetired() && proto.Equal(recorded.GetNode(), c.opts.Self) {
		r.explained = ""
		return
	}
	note := &pb.Note{Body: &pb.Note_Register{Register: c.opts.Self}}
	switch {
	case leader == 0:
	case c.mayRegisterWith(leader):
		c.host.Send(leader, note)
	case c.layout.nodes[leader] == nil:
		r.next = c.ticks + 1 // The layout is on its way.
	}
	holder := c.layout.rival(c.opts.Self)
	if holder == nil {
		return
	}
	c.explainWait(holder, leader)
	if leader == 0 {
		// Nobody can admit this node, but any may be asked for the cluster's status.
		c.host.Send(c.self, note)
		for _, node := range c.layout.members {
			if c.mayRegisterWith(idOf(node)) {
				c.host.Send(idOf(node), note)
			}
		}
	}
}

// mayRegisterWith reports whether it is safe to ask a node for admission. A leader of the first release
// gives a name away for good as soon as its holder is silent, so a later build never asks it for one that is
// taken. A copy of the layout that lacks the node is too old to tell either.
func (c *Controller) mayRegisterWith(id base.NodeID) bool {
	asked := c.layout.nodes[id].GetNode()
	switch {
	case id == c.self:
		return true
	case asked == nil:
		return false
	case c.layout.rival(c.opts.Self) == nil:
		return true
	}
	return ClusterVersionOf(asked) >= min(ClusterVersionOf(c.opts.Self), base.ClusterV2)
}

// explainWait logs why this node is no member while holder has its name. It cannot know which of the
// two has the right data directory, so it never advises giving one up.
func (c *Controller) explainWait(holder *sharddpb.Node, leader base.NodeID) {
	why := "the cluster knows this name by another data directory; if that one still exists, as after a missed mount, " +
		"start this node on it; otherwise \"shardctl status\" says when this one takes the name"
	switch {
	case c.layout.displaced(c.self):
		why = "another node has taken this one's name; keep this data directory: " +
			"the node is a member again once the other has stopped, and \"shardctl status\" says what it waits for"
	case c.host.Live(idOf(holder)):
		why = "a live node already has this name, so this one cannot join; stop this one if it was started by mistake"
	case leader != 0 && !c.mayRegisterWith(leader):
		why = "the cluster knows this name by another data directory; if that one still exists, start this node on it; " +
			"this one cannot take the name while the controller's leader has an older build"
	}
	c.explain(why, "holder", holder.GetAddress())
}

func (c *Controller) explain(why string, attributes ...any) {
	if c.registration.explained != why {
		c.registration.explained = why
		c.opts.Logger.Error(why, append([]any{"name", c.opts.Self.GetName()}, attributes...)...)
	}
}

func (c *Controller) receiveRegister(from base.NodeID, node *sharddpb.Node) {
	if node.GetId() != uint64(from) || node.GetName() == "" {
		return
	}
	c.hearNamesake(node)
	if c.lead != nil {
		c.lead.joining[from], c.dirty = node, true
	}
}

// admitNodes records registrations. Those that it passes over are sent again.
func (c *Controller) admitNodes(d *draft) {
	c.checkVitals()
	c.recallDisplaced()
	defer clear(c.lead.joining)
	taken := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(c.lead.joining)) {
		node, recorded := c.lead.joining[id], c.layout.nodes[id]
		current := !recorded.GetRetired() && proto.Equal(recorded.GetNode(), node)
		if d.full() || taken[node.GetName()] || recorded.GetRemoved() || current {
			continue
		}
		holder := c.layout.rival(node)
		if holder == nil {
			taken[node.GetName()] = true
			d.put(nodeRow(c.layout.admitted(node)))
		} else if c.host.Live(id) && c.whyWaiting(node, holder) == "" {
			c.passName(d, holder, node)
			return // Whether the next may take a name depends on this.
		}
	}
	if d.empty() {
		c.endProbation(d)
	}
}

// admitted returns the row that makes node a member. It keeps what an operator has asked of the node.
func (l *layout) admitted(node *sharddpb.Node) *pb.NodeRow {
	recorded := l.nodes[idOf(node)]
	row := &pb.NodeRow{Node: node, Drain: recorded.GetDrain()}
	if heir := l.nodes[base.NodeID(recorded.GetReplacement())]; heir.GetNode().GetName() != node.GetName() {
		row.Replacement = recorded.GetReplacement()
	}
	return row
}
