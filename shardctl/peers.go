package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// peers is what other nodes' latest beats said.
type peers struct {
	byID map[base.NodeID]*peer
	// claimants are those that say they lead the controller. There is seldom more than one.
	claimants []*peer
	// conditions has this node's too.
	conditions map[base.NodeID]condition
	// namesakes are the nodes that have asked this one for a member's name, in the order that they came.
	namesakes []*namesake
}

// condition is what a node says of itself.
type condition struct {
	diskFull bool
	// diskFree is zero if the node does not know.
	diskFree uint64
	// clockOff says that its clock is far from the others'.
	clockOff bool
	// closedVersion is the version of the layout up to which it has closed the shards of dropped spaces.
	closedVersion uint64
}

type peer struct {
	id   base.NodeID
	term base.Term
	boot uint64
	// heard is when its latest beat came, and booted when the first of this boot did.
	heard, booted tick
}

func (c *Controller) receiveBeat(from base.NodeID, beat *pb.Beat) {
	// A build that does not say how far it has closed starts to delete its replicas as it hears of a drop.
	closed := valueOr(beat.ClosedVersion, beat.GetLayoutVersion())
	if len(c.layout.closing) > 0 && closed != c.peers.conditions[from].closedVersion {
		c.dirty = true
	}
	c.peers.conditions[from] = condition{
		diskFull: beat.GetDiskFull(), diskFree: beat.GetDiskFree(), clockOff: beat.GetClockOff(), closedVersion: closed,
	}
	if from == c.self {
		return
	}
	p := c.peers.byID[from]
	if p == nil {
		p = &peer{id: from}
		c.peers.byID[from] = p
	}
	p.heard = c.ticks
	if p.boot != beat.GetBoot() {
		p.boot, p.booted = beat.GetBoot(), c.ticks
	}
	if term := base.Term(beat.GetControllerTerm()); term != p.term {
		p.term, c.dirty = term, true
		c.peers.claimants = slices.DeleteFunc(c.peers.claimants, func(other *peer) bool { return other == p })
		if term != 0 {
			c.peers.claimants = append(c.peers.claimants, p)
		}
	}
	c.pull(from, beat.GetLayoutVersion())
}

// Leader returns the live node that claims to lead the controller in the highest term, or zeros.
func (c *Controller) Leader() (base.NodeID, base.Term) {
	var leader base.NodeID
	term := c.leadingTerm()
	if term != 0 {
		leader = c.self
	}
	for _, p := range c.peers.claimants {
		if p.term > term && c.host.Live(p.id) {
			leader, term = p.id, p.term
		}
	}
	return leader, term
}

// alive reports whether a node is live and counts towards its shards' majorities, as a displaced one does.
func (c *Controller) alive(node base.NodeID) bool {
	return c.host.Live(node) && !c.layout.nodes[node].GetRemoved()
}

// answers reports whether a node takes part in a shard. One that the controller hears may still be out
// of the shard's reach.
func (c *Controller) answers(s *shard, node base.NodeID) bool {
	return c.alive(node) && !slices.Contains(c.reportOf(s).GetStuck(), uint64(node))
}

// usable reports whether a node may be given replicas or leadership.
func (c *Controller) usable(node base.NodeID) bool {
	return c.host.Live(node) && !c.layout.retired(node) && !c.host.Leaving(node)
}

// majority reports whether more than half of nodes pass the test.
func majority(nodes []base.NodeID, test func(base.NodeID) bool) bool {
	passed := 0
	for _, node := range nodes {
		if test(node) {
			passed++
		}
	}
	return 2*passed > len(nodes)
}
