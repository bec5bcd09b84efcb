package shardctl

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
)

// leaderless explains why a shard has no leader, and what to do. It is worked out only if it is
// printed, since thousands of shards may have none.
type leaderless struct {
	view *view
	// s is nil for a controller of which this node knows nothing.
	s *shard
}

func (l leaderless) String() string {
	v, s := l.view, l.s
	if s == nil {
		return "this node has not heard from the others since it started: check that they run, and can reach it"
	}
	for _, side := range [][]base.Member{s.Config.Voters, s.Config.Outgoing} {
		switch voters := nodesOf(side); {
		case len(voters) == 0 || majority(voters, v.alive):
		case slices.ContainsFunc(voters, func(id base.NodeID) bool { return v.layout.displaced(id) && !v.Live(id) }):
			return fmt.Sprintf("it needs a majority of its voters: bring back %s, where a former node is the one of that name "+
				"on its earlier data directory, or see \"shardctl recover --help\" for nodes that are lost for good",
				v.nameList(slices.DeleteFunc(voters, v.Live)))
		case v.layout.beyondRepair(voters):
			return fmt.Sprintf("most of its voters have left the cluster (%s): see \"shardctl recover --help\"", v.nameList(voters))
		default:
			return fmt.Sprintf("it needs a majority of its voters: bring back %s, or see \"shardctl recover --help\" for nodes that are lost for good",
				v.nameList(slices.DeleteFunc(voters, func(id base.NodeID) bool { return v.Live(id) || v.layout.retired(id) })))
		}
	}
	if v.serving() && !slices.ContainsFunc(s.Config.Voters, func(m base.Member) bool { return v.alive(m.Node) && v.whyParked(s, m) == "" }) {
		return "all its live replicas are parked, and none leads until that is put right"
	}
	return fmt.Sprintf("most of its voters are live, so an election is due: if this lasts, check the network between them and \"shardctl replicas %d\"", s.Group)
}

// whyBehind says what holds up a replica on a live node.
func (r *reporter) whyBehind(s *shard, node base.NodeID) string {
	if r.view.peers.condition(node).diskFull {
		return "its disk is full: free some space"
	}
	return fmt.Sprintf("\"shardctl replicas %d\" shows its progress", s.Group)
}

// diskNotes names the nodes that take no commands. Shards that have a majority elsewhere go on.
func (r *reporter) diskNotes() []string {
	var full problems
	for _, node := range r.layout.members {
		if id := idOf(node); r.view.Live(id) && r.view.peers.condition(id).diskFull {
			full.add("the disk of node %s is full, so shards that need it for a majority refuse commands; free some space, or drop a space", node.GetName())
		}
	}
	return full.lines
}

// clockNotes names the nodes whose clocks need setting. The shards serve all the same.
func (r *reporter) clockNotes() []string {
	var notes problems
	for _, node := range r.layout.members {
		if id := idOf(node); r.view.peers.condition(id).clockOff && r.view.Live(id) {
			notes.add("the clock of node %s is far from the other nodes', so it leads only where no other can; set its clock", node.GetName())
		}
	}
	return notes.lines
}
