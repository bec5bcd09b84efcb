package shardctl

import (
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
)

// registration is this node's effort to appear in the layout as it is.
type registration struct {
	*view
	host transport
	// askedTerm is that of the leader that was last asked, and next is when to ask again.
	askedTerm base.Term
	next      tick
	// explained is the last reason that was logged for not being a member. It keeps a lasting
	// problem to one line of the log.
	explained string
}

// register asks the controller's leader to record this node, until the layout shows it as it is.
func (r *registration) register() {
	recorded := r.layout.nodes[r.self]
	leader, term := r.leader()
	if term == r.askedTerm && r.ticks < r.next {
		return
	}
	r.askedTerm, r.next = term, r.ticks+repeatTicks
	if recorded.GetRemoved() {
		r.explain("this node has been removed from the cluster, and no shard has a replica here; stop it, " +
			"and give it a new data directory if it is to join again")
		return
	}
	if !recorded.GetRetired() && proto.Equal(recorded.GetNode(), r.node) {
		r.explained = ""
		return
	}
	note := &pb.Note{Body: &pb.Note_Register{Register: r.node}}
	switch {
	case leader == 0:
	case r.mayRegisterWith(leader):
		r.host.Send(leader, note)
	case r.layout.nodes[leader] == nil:
		r.next = r.ticks + 1 // The layout is on its way.
	}
	holder := r.layout.rival(r.node)
	if holder == nil {
		return
	}
	r.explainWait(holder, leader)
	if leader == 0 {
		// Nobody can admit this node, but any may be asked for the cluster's status.
		r.host.Send(r.self, note)
		for _, node := range r.layout.members {
			if r.mayRegisterWith(idOf(node)) {
				r.host.Send(idOf(node), note)
			}
		}
	}
}

// mayRegisterWith reports whether it is safe to ask a node for admission. A leader of the first release
// gives a name away for good as soon as its holder is silent, so a later build never asks it for one that is
// taken. A copy of the layout that lacks the node is too old to tell either.
func (r *registration) mayRegisterWith(id base.NodeID) bool {
	asked := r.layout.nodes[id].GetNode()
	switch {
	case id == r.self:
		return true
	case asked == nil:
		return false
	case r.layout.rival(r.node) == nil:
		return true
	}
	return ClusterVersionOf(asked) >= min(ClusterVersionOf(r.node), base.ClusterV2)
}

// explainWait logs why this node is no member while holder has its name. It cannot know which of the
// two has the right data directory, so it never advises giving one up.
func (r *registration) explainWait(holder *sharddpb.Node, leader base.NodeID) {
	why := "the cluster knows this name by another data directory; if that one still exists, as after a missed mount, " +
		"start this node on it; otherwise \"shardctl status\" says when this one takes the name"
	switch {
	case r.layout.displaced(r.self):
		why = "another node has taken this one's name; keep this data directory: " +
			"the node is a member again once the other has stopped, and \"shardctl status\" says what it waits for"
	case r.Live(idOf(holder)):
		why = "a live node already has this name, so this one cannot join; stop this one if it was started by mistake"
	case leader != 0 && !r.mayRegisterWith(leader):
		why = "the cluster knows this name by another data directory; if that one still exists, start this node on it; " +
			"this one cannot take the name while the controller's leader has an older build"
	}
	r.explain(why, "holder", holder.GetAddress())
}

func (r *registration) explain(why string, attributes ...any) {
	if r.explained != why {
		r.explained = why
		r.logger.Error(why, append([]any{"name", r.node.GetName()}, attributes...)...)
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
