package observe

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/words"
)

// A node's ID belongs to its data directory, so one that is started on another directory is a
// namesake of the member that holds its name. The holder's disk may have been erased, or it may only
// have been left unmounted, and nothing tells the two apart. So a name passes in a way that can be
// undone:
//
//   - It never passes from a holder that a shard needs for a live majority.
//   - The holder is displaced, not removed. If it returns it is a namesake in its turn.
//   - For the length of --repair-after the displaced node is awaited, and the new holder is on
//     probation: no shard is made to depend on it, since it will vanish if the other returns. One
//     node is on probation at a time, or together they could be a shard's majority.

const (
	// maxNamesakes bounds the waiting namesakes that a node keeps track of.
	maxNamesakes = 256
	// namesakeTimeouts is how many election timeouts a namesake is remembered after it last asked.
	namesakeTimeouts = 3
)

// namesake is a node that asks for a name which a member has.
type namesake struct {
	node *sharddpb.Node
	// since is when it began to ask this node, and heard when it last did.
	since, heard Tick
}

// Namesakes holds the nodes that have asked this one for a member's name, and says when one may take it.
type Namesakes struct {
	view *View
	// asking is in the order that they came.
	asking []*namesake
}

// Hear takes a registration, and remembers the node if a member has its name.
func (ns *Namesakes) Hear(node *sharddpb.Node) {
	if ns.view.Layout.Rival(node) == nil {
		return
	}
	ns.asking = slices.DeleteFunc(ns.asking, func(n *namesake) bool { return !ns.waits(n) })
	if n := ns.find(layout.IDOf(node)); n != nil {
		n.node, n.heard = node, ns.view.Ticks
	} else if len(ns.asking) < maxNamesakes {
		ns.asking = append(ns.asking, &namesake{node: node, since: ns.view.Ticks, heard: ns.view.Ticks})
	}
}

func (ns *Namesakes) find(id base.NodeID) *namesake {
	if i := slices.IndexFunc(ns.asking, func(n *namesake) bool { return layout.IDOf(n.node) == id }); i >= 0 {
		return ns.asking[i]
	}
	return nil
}

// Has reports whether a node has asked for a member's name.
func (ns *Namesakes) Has(id base.NodeID) bool { return ns.find(id) != nil }

func (ns *Namesakes) waits(n *namesake) bool {
	return ns.view.Ticks-n.heard <= ns.view.Timeouts(namesakeTimeouts) && ns.view.Live(layout.IDOf(n.node)) &&
		ns.view.Layout.Rival(n.node) != nil && !ns.view.Layout.Nodes[layout.IDOf(n.node)].GetRemoved()
}

// Of returns the live nodes that wait for a member's name.
func (ns *Namesakes) Of(holder *sharddpb.Node) (nodes []*sharddpb.Node) {
	for _, n := range ns.asking {
		if n.node.GetName() == holder.GetName() && ns.waits(n) {
			nodes = append(nodes, n.node)
		}
	}
	return nodes
}

// WhyWaiting says why node cannot take holder's name now, and what an operator can do. It returns ""
// if node can.
func (ns *Namesakes) WhyWaiting(node, holder *sharddpb.Node) string {
	if ns.view.Live(layout.IDOf(holder)) {
		return "the member is live; stop the other if it was started by mistake"
	}
	if needed := ns.view.whyNeeded(holder); needed != "" {
		return needed
	}
	later := fmt.Sprintf("it takes the name after --repair-after (%v), or now by \"shardctl node replace %s %[2]s\"",
		ns.view.RepairAfter(), node.GetName())
	awaited := ns.view.Layout.Awaited.GetNode()
	switch {
	case !ns.view.Serving():
		return "the controller's leader decides when it takes the name"
	case ns.view.silence(layout.IDOf(holder)) <= ns.view.Timeouts(1):
		// Nodes that failed together with the holder may still pass for live.
		return "the member has only just gone silent"
	case awaited.GetId() == node.GetId():
		return ""
	case node.GetAddress() != holder.GetAddress() && ns.view.silence(layout.IDOf(holder)) < ns.view.TicksIn(ns.view.RepairAfter()):
		return "the member has another address, and may only be restarting; " + later
	case awaited != nil && awaited.GetName() != node.GetName() && !ns.outwaited(node):
		return fmt.Sprintf("node %s has lately changed its data directory too; %s", awaited.GetName(), later)
	}
	return ""
}

// outwaited reports whether a namesake has already run for as long as a probation lasts.
func (ns *Namesakes) outwaited(node *sharddpb.Node) bool {
	n := ns.find(layout.IDOf(node))
	return n != nil && ns.view.Ticks-n.since >= ns.view.TicksIn(ns.view.RepairAfter())
}

// needs reports whether id is one of voters, and the others are no live majority.
func (v *View) needs(voters []base.NodeID, id base.NodeID) bool {
	other := func(voter base.NodeID) bool { return voter != id && v.Live(voter) && !v.Leaving(voter) }
	return slices.Contains(voters, id) && !layout.Majority(voters, other)
}

// dependent returns a shard, which may be the controller's, that cannot do without a node, or nil.
func (v *View) dependent(id base.NodeID) *layout.Shard {
	for s := range v.Layout.AllShards() {
		if s.HeldBy(id) && (v.needs(layout.NodesOf(s.Config.Voters), id) || v.needs(layout.NodesOf(s.Config.Outgoing), id)) {
			return s
		}
	}
	return nil
}

// LeansOnProbation reports whether a move would make a shard depend on the node that is on probation.
func (v *View) LeansOnProbation(s *layout.Shard, voters []base.NodeID) bool {
	id := v.Layout.Probation()
	return v.needs(voters, id) && !v.needs(layout.NodesOf(s.Config.Voters), id)
}

// whyNeeded names a shard that cannot do without a silent member, or returns "".
func (v *View) whyNeeded(holder *sharddpb.Node) string {
	s := v.dependent(layout.IDOf(holder))
	if s == nil {
		return ""
	}
	which, lastResort := layout.ShardText(s), `see "shardctl recover --help"`
	if s.Group != base.ControllerGroup {
		which += fmt.Sprintf(" of space %q", s.Space.Name)
		lastResort += ", or drop the space"
	}
	return fmt.Sprintf("%s has no majority without the member's data directory: start %s on that directory, "+
		"or bring back the shard's other nodes; only if they are lost for good, %s", which, holder.GetName(), lastResort)
}

// FindSuccessor returns the waiting namesake of holder that an operator means by a name or an
// address. It returns nil and no refusal if the word means none of them.
func (ns *Namesakes) FindSuccessor(holder *sharddpb.Node, word string) (*sharddpb.Node, *refusal.Error) {
	meant := slices.DeleteFunc(ns.Of(holder), func(n *sharddpb.Node) bool {
		return word != n.GetName() && word != n.GetAddress()
	})
	switch {
	case len(meant) == 0 && word == holder.GetName() && ns.view.NewlyElected():
		return nil, WhyTooSoon()
	case len(meant) == 0:
		return nil, nil
	case len(meant) > 1:
		return nil, refusal.New(refusal.Conflict, "%d nodes wait for the name %q, at %s and %s; "+
			"give the address of the one that is meant",
			len(meant), word, words.Quote(meant[0].GetAddress()), words.Quote(meant[1].GetAddress()))
	}
	s := ns.view.dependent(layout.IDOf(holder))
	switch {
	case s == nil:
		return meant[0], nil
	case ns.view.NewlyElected():
		return nil, WhyTooSoon()
	case ns.view.Live(layout.IDOf(holder)):
		return nil, refusal.New(refusal.Conflict, "%s cannot do without node %q; drain that node first",
			layout.ShardText(s), holder.GetName())
	default:
		return nil, refusal.New(refusal.Conflict, "%s", ns.view.whyNeeded(holder))
	}
}
