package shardctl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/refusal"
	sharddpb "github.com/shardd/shardd/proto"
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
	since, heard tick
}

// namesakes holds the nodes that have asked this one for a member's name, and says when one may take it.
type namesakes struct {
	view *view
	// asking is in the order that they came.
	asking []*namesake
}

// rival returns the other member that has node's name, or nil.
func (l *layout) rival(node *sharddpb.Node) *sharddpb.Node {
	if holder := l.member(node.GetName()); holder.GetId() != node.GetId() {
		return holder
	}
	return nil
}

// displaced reports whether a node has lost its name to another, and may yet take it back.
func (l *layout) displaced(id base.NodeID) bool { return l.retired(id) && !l.nodes[id].GetRemoved() }

// KeepsFormerReplica reports whether this node is to keep its replica of a shard that has left it. A
// displaced node does while the shard has no live majority. The replicas that took its place may have
// been on directories that are gone, and then a recovery has nothing better.
func (c *Controller) KeepsFormerReplica(d base.Descriptor) bool {
	return c.layout.displaced(c.view.self) && !majority(nodesOf(d.Config.Voters), c.view.Live)
}

// probation returns the ID of the member that is on probation, or zero.
func (l *layout) probation() base.NodeID {
	if l.awaited == nil {
		return 0
	}
	return idOf(l.member(l.awaited.GetNode().GetName()))
}

// hear takes a registration, and remembers the node if a member has its name.
func (ns *namesakes) hear(node *sharddpb.Node) {
	if ns.view.layout.rival(node) == nil {
		return
	}
	ns.asking = slices.DeleteFunc(ns.asking, func(n *namesake) bool { return !ns.waits(n) })
	if n := ns.find(idOf(node)); n != nil {
		n.node, n.heard = node, ns.view.ticks
	} else if len(ns.asking) < maxNamesakes {
		ns.asking = append(ns.asking, &namesake{node: node, since: ns.view.ticks, heard: ns.view.ticks})
	}
}

func (ns *namesakes) find(id base.NodeID) *namesake {
	if i := slices.IndexFunc(ns.asking, func(n *namesake) bool { return idOf(n.node) == id }); i >= 0 {
		return ns.asking[i]
	}
	return nil
}

// has reports whether a node has asked for a member's name.
func (ns *namesakes) has(id base.NodeID) bool { return ns.find(id) != nil }

func (ns *namesakes) waits(n *namesake) bool {
	return ns.view.ticks-n.heard <= ns.view.timeouts(namesakeTimeouts) && ns.view.Live(idOf(n.node)) &&
		ns.view.layout.rival(n.node) != nil && !ns.view.layout.nodes[idOf(n.node)].GetRemoved()
}

// of returns the live nodes that wait for a member's name.
func (ns *namesakes) of(holder *sharddpb.Node) (nodes []*sharddpb.Node) {
	for _, n := range ns.asking {
		if n.node.GetName() == holder.GetName() && ns.waits(n) {
			nodes = append(nodes, n.node)
		}
	}
	return nodes
}

// whyWaiting says why node cannot take holder's name now, and what an operator can do. It returns ""
// if node can.
func (ns *namesakes) whyWaiting(node, holder *sharddpb.Node) string {
	if ns.view.Live(idOf(holder)) {
		return "the member is live; stop the other if it was started by mistake"
	}
	if needed := ns.view.whyNeeded(holder); needed != "" {
		return needed
	}
	later := fmt.Sprintf("it takes the name after --repair-after (%v), or now by \"shardctl node replace %s %[2]s\"",
		ns.view.repairAfter(), node.GetName())
	awaited := ns.view.layout.awaited.GetNode()
	switch {
	case !ns.view.serving():
		return "the controller's leader decides when it takes the name"
	case ns.view.silence(idOf(holder)) <= ns.view.timeouts(1):
		// Nodes that failed together with the holder may still pass for live.
		return "the member has only just gone silent"
	case awaited.GetId() == node.GetId():
		return ""
	case node.GetAddress() != holder.GetAddress() && ns.view.silence(idOf(holder)) < ns.view.ticksIn(ns.view.repairAfter()):
		return "the member has another address, and may only be restarting; " + later
	case awaited != nil && awaited.GetName() != node.GetName() && !ns.outwaited(node):
		return fmt.Sprintf("node %s has lately changed its data directory too; %s", awaited.GetName(), later)
	}
	return ""
}

// outwaited reports whether a namesake has already run for as long as a probation lasts.
func (ns *namesakes) outwaited(node *sharddpb.Node) bool {
	n := ns.find(idOf(node))
	return n != nil && ns.view.ticks-n.since >= ns.view.ticksIn(ns.view.repairAfter())
}

// needs reports whether id is one of voters, and the others are no live majority.
func (v *view) needs(voters []base.NodeID, id base.NodeID) bool {
	other := func(voter base.NodeID) bool { return voter != id && v.Live(voter) && !v.Leaving(voter) }
	return slices.Contains(voters, id) && !majority(voters, other)
}

// dependent returns a shard, which may be the controller's, that cannot do without a node, or nil.
func (v *view) dependent(id base.NodeID) *shard {
	for s := range v.layout.allShards() {
		if s.heldBy(id) && (v.needs(nodesOf(s.Config.Voters), id) || v.needs(nodesOf(s.Config.Outgoing), id)) {
			return s
		}
	}
	return nil
}

// leansOnProbation reports whether a move would make a shard depend on the node that is on probation.
func (v *view) leansOnProbation(s *shard, voters []base.NodeID) bool {
	id := v.layout.probation()
	return v.needs(voters, id) && !v.needs(nodesOf(s.Config.Voters), id)
}

// whyNeeded names a shard that cannot do without a silent member, or returns "".
func (v *view) whyNeeded(holder *sharddpb.Node) string {
	s := v.dependent(idOf(holder))
	if s == nil {
		return ""
	}
	which, lastResort := shardText(s), `see "shardctl recover --help"`
	if s.Group != base.ControllerGroup {
		which += fmt.Sprintf(" of space %q", s.Space.Name)
		lastResort += ", or drop the space"
	}
	return fmt.Sprintf("%s has no majority without the member's data directory: start %s on that directory, "+
		"or bring back the shard's other nodes; only if they are lost for good, %s", which, holder.GetName(), lastResort)
}

// findSuccessor returns the waiting namesake of holder that an operator means by a name or an
// address. It returns nil and no refusal if the word means none of them.
func (ns *namesakes) findSuccessor(holder *sharddpb.Node, word string) (*sharddpb.Node, *refusal.Error) {
	meant := slices.DeleteFunc(ns.of(holder), func(n *sharddpb.Node) bool {
		return word != n.GetName() && word != n.GetAddress()
	})
	switch {
	case len(meant) == 0 && word == holder.GetName() && ns.view.newlyElected():
		return nil, whyTooSoon()
	case len(meant) == 0:
		return nil, nil
	case len(meant) > 1:
		return nil, refusal.New(refusal.Conflict, "%d nodes wait for the name %q, at %s and %s; give the address of the one that is meant",
			len(meant), word, quote(meant[0].GetAddress()), quote(meant[1].GetAddress()))
	}
	s := ns.view.dependent(idOf(holder))
	switch {
	case s == nil:
		return meant[0], nil
	case ns.view.newlyElected():
		return nil, whyTooSoon()
	case ns.view.Live(idOf(holder)):
		return nil, refusal.New(refusal.Conflict, "%s cannot do without node %q; drain that node first", shardText(s), holder.GetName())
	default:
		return nil, refusal.New(refusal.Conflict, "%s", ns.view.whyNeeded(holder))
	}
}

// nameNotes explains the namesakes that wait, and the probation.
func (r *reporter) nameNotes() []string {
	var notes problems
	for _, holder := range r.layout.members {
		for _, node := range r.view.namesakes.of(holder) {
			notes.add("a node named %s runs at %s on another data directory than the member of that name, and waits: %s",
				node.GetName(), quote(node.GetAddress()), cmp.Or(r.view.namesakes.whyWaiting(node, holder), "it is about to take the name"))
		}
	}
	if id := r.layout.probation(); id != 0 {
		notes.add("node %s has lately changed its data directory; if that was a mistake, such as a missed mount, "+
			"start it on the earlier one", r.view.nodeName(id))
	}
	return notes.lines
}
