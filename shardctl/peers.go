package shardctl

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// peers is what other nodes' latest beats said.
type peers struct {
	self base.NodeID
	byID map[base.NodeID]*peer
	// leaders are those that say they lead the controller. There is seldom more than one.
	leaders []*peer
	// conditions has this node's too.
	conditions map[base.NodeID]condition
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

func newPeers(self base.NodeID) peers {
	return peers{self: self, byID: map[base.NodeID]*peer{}, conditions: map[base.NodeID]condition{}}
}

// condition returns what a node last said of itself.
func (ps *peers) condition(id base.NodeID) condition { return ps.conditions[id] }

// receive takes a node's beat. It reports whether the node has changed what it says of leading the
// controller, and of how far it has closed the shards of dropped spaces.
func (ps *peers) receive(from base.NodeID, beat *pb.Beat, now tick) (termChanged, closedChanged bool) {
	// A build that does not say how far it has closed starts to delete its replicas as it hears of a drop.
	closed := beat.GetLayoutVersion()
	if beat.ClosedVersion != nil {
		closed = beat.GetClosedVersion()
	}
	closedChanged = closed != ps.conditions[from].closedVersion
	ps.conditions[from] = condition{
		diskFull: beat.GetDiskFull(), diskFree: beat.GetDiskFree(), clockOff: beat.GetClockOff(), closedVersion: closed,
	}
	if from == ps.self {
		return false, closedChanged
	}
	p := ps.byID[from]
	if p == nil {
		p = &peer{id: from}
		ps.byID[from] = p
	}
	p.heard = now
	if p.boot != beat.GetBoot() {
		p.boot, p.booted = beat.GetBoot(), now
	}
	term := base.Term(beat.GetControllerTerm())
	if term == p.term {
		return false, closedChanged
	}
	p.term = term
	ps.leaders = slices.DeleteFunc(ps.leaders, func(other *peer) bool { return other == p })
	if term != 0 {
		ps.leaders = append(ps.leaders, p)
	}
	return true, closedChanged
}

// leader returns the live node that says it leads the controller in the highest term, or zeros.
func (v *view) leader() (base.NodeID, base.Term) {
	var leader base.NodeID
	term := v.leadingTerm()
	if term != 0 {
		leader = v.self
	}
	for _, p := range v.peers.leaders {
		if p.term > term && v.Live(p.id) {
			leader, term = p.id, p.term
		}
	}
	return leader, term
}

// alive reports whether a node is live and counts towards its shards' majorities, as a displaced one does.
func (v *view) alive(node base.NodeID) bool {
	return v.Live(node) && !v.layout.nodes[node].GetRemoved()
}

// answers reports whether a node takes part in a shard. One that the controller hears may still be out
// of the shard's reach.
func (v *view) answers(s *shard, node base.NodeID) bool {
	return v.alive(node) && !slices.Contains(v.reportOf(s).GetStuck(), uint64(node))
}

// usable reports whether a node may be given replicas or leadership.
func (v *view) usable(node base.NodeID) bool {
	return v.Live(node) && !v.layout.retired(node) && !v.Leaving(node)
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
