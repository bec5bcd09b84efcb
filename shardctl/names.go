package shardctl

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/event"
	"github.com/shardd/shardd/internal/pb"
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
	return c.layout.displaced(c.self) && !majority(nodesOf(d.Config.Voters), c.host.Live)
}

// probation returns the ID of the member that is on probation, or zero.
func (l *layout) probation() base.NodeID {
	if l.awaited == nil {
		return 0
	}
	return idOf(l.member(l.awaited.GetNode().GetName()))
}

func (c *Controller) hearNamesake(node *sharddpb.Node) {
	if c.layout.rival(node) == nil {
		return
	}
	p := &c.peers
	p.namesakes = slices.DeleteFunc(p.namesakes, func(n *namesake) bool { return !c.waits(n) })
	if n := p.namesake(idOf(node)); n != nil {
		n.node, n.heard = node, c.ticks
	} else if len(p.namesakes) < maxNamesakes {
		p.namesakes = append(p.namesakes, &namesake{node: node, since: c.ticks, heard: c.ticks})
	}
}

func (p *peers) namesake(id base.NodeID) *namesake {
	if i := slices.IndexFunc(p.namesakes, func(n *namesake) bool { return idOf(n.node) == id }); i >= 0 {
		return p.namesakes[i]
	}
	return nil
}

func (c *Controller) waits(n *namesake) bool {
	return c.ticks-n.heard <= c.timeouts(namesakeTimeouts) && c.host.Live(idOf(n.node)) &&
		c.layout.rival(n.node) != nil && !c.layout.nodes[idOf(n.node)].GetRemoved()
}

// namesakesOf returns the live nodes that wait for a member's name.
func (c *Controller) namesakesOf(holder *sharddpb.Node) (nodes []*sharddpb.Node) {
	for _, n := range c.peers.namesakes {
		if n.node.GetName() == holder.GetName() && c.waits(n) {
			nodes = append(nodes, n.node)
		}
	}
	return nodes
}

// recallDisplaced registers the displaced nodes that are live and have not asked. A node whose build
// takes the loss of its name for final never does.
func (c *Controller) recallDisplaced() {
	if c.ticks%repeatTicks != 0 {
		return
	}
	for _, node := range c.layout.former {
		if id := idOf(node); c.host.Live(id) && c.peers.namesake(id) == nil && c.lead.joining[id] == nil {
			c.lead.joining[id] = node
		}
	}
}

// whyWaiting says why node cannot take holder's name now, and what an operator can do. It returns ""
// if node can.
func (c *Controller) whyWaiting(node, holder *sharddpb.Node) string {
	if c.host.Live(idOf(holder)) {
		return "the member is live; stop the other if it was started by mistake"
	}
	if needed := c.whyNeeded(holder); needed != "" {
		return needed
	}
	_, repairAfter := c.balancerSettings(c.layout.balancer)
	later := fmt.Sprintf("it takes the name after --repair-after (%v), or now by \"shardctl node replace %s %[2]s\"",
		repairAfter, node.GetName())
	silence, awaited := c.silence(idOf(holder)), c.layout.awaited.GetNode()
	switch {
	case !c.Serving():
		return "the controller's leader decides when it takes the name"
	case silence <= c.timeouts(1):
		// Nodes that failed together with the holder may still pass for live.
		return "the member has only just gone silent"
	case awaited.GetId() == node.GetId():
		return ""
	case node.GetAddress() != holder.GetAddress() && silence < c.ticksIn(repairAfter):
		return "the member has another address, and may only be restarting; " + later
	case awaited != nil && awaited.GetName() != node.GetName() && !c.outwaited(node):
		return fmt.Sprintf("node %s has lately changed its data directory too; %s", awaited.GetName(), later)
	}
	return ""
}

// silence returns how long this node, as the controller's leader, has known a member to be silent.
func (c *Controller) silence(id base.NodeID) tick {
	if c.lead == nil {
		return 0
	}
	if last, seen := c.lead.balancer.nodes[id]; seen && !last.live {
		return c.ticks - last.since
	}
	return 0
}

// outwaited reports whether a namesake has already run for as long as a probation lasts.
func (c *Controller) outwaited(node *sharddpb.Node) bool {
	_, repairAfter := c.balancerSettings(c.layout.balancer)
	n := c.peers.namesake(idOf(node))
	return n != nil && c.ticks-n.since >= c.ticksIn(repairAfter)
}

// needs reports whether id is one of voters, and the others are no live majority.
func (c *Controller) needs(voters []base.NodeID, id base.NodeID) bool {
	other := func(voter base.NodeID) bool { return voter != id && c.host.Live(voter) && !c.host.Leaving(voter) }
	return slices.Contains(voters, id) && !majority(voters, other)
}

// dependent returns a shard, which may be the controller's, that cannot do without a node, or nil.
func (c *Controller) dependent(id base.NodeID) *shard {
	for s := range c.layout.allShards() {
		if s.heldBy(id) && (c.needs(nodesOf(s.Config.Voters), id) || c.needs(nodesOf(s.Config.Outgoing), id)) {
			return s
		}
	}
	return nil
}

// leansOnProbation reports whether a move would make a shard depend on the node that is on probation.
func (c *Controller) leansOnProbation(s *shard, voters []base.NodeID) bool {
	id := c.layout.probation()
	return c.needs(voters, id) && !c.needs(nodesOf(s.Config.Voters), id)
}

// whyNeeded names a shard that cannot do without a silent member, or returns "".
func (c *Controller) whyNeeded(holder *sharddpb.Node) string {
	s := c.dependent(idOf(holder))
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

// passName makes node the member in holder's place.
func (c *Controller) passName(d *draft, holder, node *sharddpb.Node) {
	c.opts.Logger.Warn(string(event.NamePassed),
		"name", node.GetName(), "old", holder.GetId(), "new", node.GetId(), "address", node.GetAddress())
	former := proto.CloneOf(c.layout.nodes[idOf(holder)])
	former.Retired, former.Replacement = true, cmp.Or(former.GetReplacement(), node.GetId())
	// If a node is awaited already, then this is its return, or its name changes hands again, or
	// the newcomer has outwaited a probation.
	former.Awaited = c.layout.awaited == nil
	d.put(nodeRow(former))
	d.put(nodeRow(c.layout.admitted(node)))
	delete(c.lead.balancer.nodes, idOf(node))
}

// endProbation stops awaiting a displaced node once its successor has been live, or silent, for the
// length of --repair-after.
func (c *Controller) endProbation(d *draft) {
	if c.layout.awaited == nil {
		return
	}
	_, repairAfter := c.balancerSettings(c.layout.balancer)
	id := c.layout.probation()
	if last, seen := c.lead.balancer.nodes[id]; id == 0 || seen && c.ticks-last.since >= c.ticksIn(repairAfter) {
		row := proto.CloneOf(c.layout.awaited)
		row.Awaited = false
		d.put(nodeRow(row))
		c.lead.balancer.stirred = true
	}
}

// findSuccessor returns the waiting namesake of holder that an operator means by a name or an
// address. It returns nil and no refusal if the word means none of them.
func (c *Controller) findSuccessor(holder *sharddpb.Node, word string) (*sharddpb.Node, *refusal.Error) {
	meant := slices.DeleteFunc(c.namesakesOf(holder), func(n *sharddpb.Node) bool {
		return word != n.GetName() && word != n.GetAddress()
	})
	switch {
	case len(meant) == 0 && word == holder.GetName() && c.fresh():
		return nil, whyTooSoon()
	case len(meant) == 0:
		return nil, nil
	case len(meant) > 1:
		return nil, refusal.New(refusal.Conflict, "%d nodes wait for the name %q, at %s and %s; give the address of the one that is meant",
			len(meant), word, quote(meant[0].GetAddress()), quote(meant[1].GetAddress()))
	}
	s := c.dependent(idOf(holder))
	switch {
	case s == nil:
		return meant[0], nil
	case c.fresh():
		return nil, whyTooSoon()
	case c.host.Live(idOf(holder)):
		return nil, refusal.New(refusal.Conflict, "%s cannot do without node %q; drain that node first", shardText(s), holder.GetName())
	default:
		return nil, refusal.New(refusal.Conflict, "%s", c.whyNeeded(holder))
	}
}

// planSuccession gives a member's name to its namesake at an operator's request, with no probation.
// The operation removes the member once its replicas have moved.
func (c *Controller) planSuccession(d *draft, holder, node *sharddpb.Node) (operation, *refusal.Error) {
	if refused := c.checkRoom(d); refused != nil {
		return operation{}, refused
	}
	held := c.remaining(idOf(holder), pb.NodeRow_DRAIN_ALL)
	plan := fmt.Sprintf("put the new %s at %s in the place of the old, which %s",
		node.GetName(), quote(node.GetAddress()), burdenText(held, pb.NodeRow_DRAIN_ALL))
	op := newOperation(kindReplace, base.Space{}, 0, 1, plan)
	op.Node, op.Status.Steps = holder.GetId(), uint32(held)
	if earlier := c.layout.operations.changing(idOf(holder)); earlier.exists() {
		d.update(earlier.failed("an operator has since asked to " + plan))
	}
	if awaited := c.layout.awaited; awaited.GetNode().GetName() == node.GetName() && awaited.GetNode().GetId() != node.GetId() {
		row := proto.CloneOf(awaited)
		row.Awaited = false
		d.put(nodeRow(row))
	}
	d.put(nodeRow(&pb.NodeRow{Node: holder, Retired: true, Drain: pb.NodeRow_DRAIN_ALL, Replacement: node.GetId()}))
	d.put(nodeRow(&pb.NodeRow{Node: node}))
	return op, nil
}

// nameNotes explains the namesakes that wait, and the probation.
func (c *Controller) nameNotes() []string {
	var notes problems
	for _, holder := range c.layout.members {
		for _, node := range c.namesakesOf(holder) {
			notes.add("a node named %s runs at %s on another data directory than the member of that name, and waits: %s",
				node.GetName(), quote(node.GetAddress()), cmp.Or(c.whyWaiting(node, holder), "it is about to take the name"))
		}
	}
	if id := c.layout.probation(); id != 0 {
		notes.add("node %s has lately changed its data directory; if that was a mistake, such as a missed mount, "+
			"start it on the earlier one", c.NodeName(id))
	}
	return notes.lines
}
