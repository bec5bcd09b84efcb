package shardctl

import (
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// registration is this node's effort to appear in the layout as it is.
type registration struct {
	*observe.View
	host transport
	// askedTerm is that of the leader that was last asked, and next is when to ask again.
	askedTerm base.Term
	next      observe.Tick
	// explained is the last reason that was logged for not being a member. It keeps a lasting
	// problem to one line of the log.
	explained string
}

// register asks the controller's leader to record this node, until the layout shows it as it is.
func (r *registration) register() {
	recorded := r.Layout.Nodes[r.Self]
	leader, term := r.Leader()
	if term == r.askedTerm && r.Ticks < r.next {
		return
	}
	r.askedTerm, r.next = term, r.Ticks+repeatTicks
	if recorded.GetRemoved() {
		r.explain("this node has been removed from the cluster, and no shard has a replica here; stop it, " +
			"and give it a new data directory if it is to join again")
		return
	}
	if !recorded.GetRetired() && proto.Equal(recorded.GetNode(), r.Node) {
		r.explained = ""
		return
	}
	note := &pb.Note{Body: &pb.Note_Register{Register: r.Node}}
	switch {
	case leader == 0:
	case r.mayRegisterWith(leader):
		r.host.Send(leader, note)
	case r.Layout.Nodes[leader] == nil:
		r.next = r.Ticks + 1 // The layout is on its way.
	}
	holder := r.Layout.Rival(r.Node)
	if holder == nil {
		return
	}
	r.explainWait(holder, leader)
	if leader == 0 {
		// Nobody can admit this node, but any may be asked for the cluster's status.
		r.host.Send(r.Self, note)
		for _, node := range r.Layout.Members {
			if r.mayRegisterWith(layout.IDOf(node)) {
				r.host.Send(layout.IDOf(node), note)
			}
		}
	}
}

// mayRegisterWith reports whether it is safe to ask a node for admission. A leader of the first release
// gives a name away for good as soon as its holder is silent, so a later build never asks it for one that is
// taken. A copy of the layout that lacks the node is too old to tell either.
func (r *registration) mayRegisterWith(id base.NodeID) bool {
	asked := r.Layout.Nodes[id].GetNode()
	switch {
	case id == r.Self:
		return true
	case asked == nil:
		return false
	case r.Layout.Rival(r.Node) == nil:
		return true
	}
	return layout.ClusterVersionOf(asked) >= min(layout.ClusterVersionOf(r.Node), base.ClusterV2)
}

// explainWait logs why this node is no member while holder has its name. It cannot know which of the
// two has the right data directory, so it never advises giving one up.
func (r *registration) explainWait(holder *sharddpb.Node, leader base.NodeID) {
	why := "the cluster knows this name by another data directory; if that one still exists, as after a missed mount, " +
		"start this node on it; otherwise \"shardctl status\" says when this one takes the name"
	switch {
	case r.Layout.Displaced(r.Self):
		why = "another node has taken this one's name; keep this data directory: " +
			"the node is a member again once the other has stopped, and \"shardctl status\" says what it waits for"
	case r.Live(layout.IDOf(holder)):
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
		r.Logger.Error(why, append([]any{"name", r.Node.GetName()}, attributes...)...)
	}
}
