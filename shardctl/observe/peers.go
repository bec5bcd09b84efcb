package observe

import (
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/layout"
)

// Peers is what other nodes' latest beats said.
type Peers struct {
	self base.NodeID
	byID map[base.NodeID]*peer
	// leaders are those that say they lead the controller. There is seldom more than one.
	leaders []*peer
	// conditions has this node's too.
	conditions map[base.NodeID]Condition
}

// Condition is what a node says of itself.
type Condition struct {
	DiskFull bool
	// DiskFree is zero if the node does not know.
	DiskFree uint64
	// ClockOff says that its clock is far from the others'.
	ClockOff bool
	// closedVersion is the version of the layout up to which it has closed the shards of dropped spaces.
	closedVersion uint64
}

type peer struct {
	id   base.NodeID
	term base.Term
	boot uint64
	// heard is when its latest beat came, and booted when the first of this boot did.
	heard, booted Tick
}

func newPeers(self base.NodeID) Peers {
	return Peers{self: self, byID: map[base.NodeID]*peer{}, conditions: map[base.NodeID]Condition{}}
}

// Condition returns what a node last said of itself.
func (ps *Peers) Condition(id base.NodeID) Condition { return ps.conditions[id] }

// Receive takes a node's beat. It reports whether the node has changed what it says of leading the
// controller, and of how far it has closed the shards of dropped spaces.
func (ps *Peers) Receive(from base.NodeID, beat *pb.Beat, now Tick) (termChanged, closedChanged bool) {
	// A build that does not say how far it has closed starts to delete its replicas as it hears of a drop.
	closed := beat.GetLayoutVersion()
	if beat.ClosedVersion != nil {
		closed = beat.GetClosedVersion()
	}
	closedChanged = closed != ps.conditions[from].closedVersion
	ps.conditions[from] = Condition{
		DiskFull: beat.GetDiskFull(), DiskFree: beat.GetDiskFree(), ClockOff: beat.GetClockOff(), closedVersion: closed,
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

// Leader returns the live node that says it leads the controller in the highest term, or zeros.
func (v *View) Leader() (base.NodeID, base.Term) {
	var leader base.NodeID
	term := v.LeadingTerm()
	if term != 0 {
		leader = v.Self
	}
	for _, p := range v.Peers.leaders {
		if p.term > term && v.Live(p.id) {
			leader, term = p.id, p.term
		}
	}
	return leader, term
}

// Alive reports whether a node is live and counts towards its shards' majorities, as a displaced one does.
func (v *View) Alive(node base.NodeID) bool {
	return v.Live(node) && !v.Layout.Nodes[node].GetRemoved()
}

// Answers reports whether a node takes part in a shard. One that the controller hears may still be out
// of the shard's reach.
func (v *View) Answers(s *layout.Shard, node base.NodeID) bool {
	return v.Alive(node) && !slices.Contains(v.ReportOf(s).GetStuck(), uint64(node))
}

// Usable reports whether a node may be given replicas or leadership.
func (v *View) Usable(node base.NodeID) bool {
	return v.Live(node) && !v.Layout.Retired(node) && !v.Leaving(node)
}
