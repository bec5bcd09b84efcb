package status

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/words"
)

// leaderless explains why a shard has no leader, and what to do. It is worked out only if it is
// printed, since thousands of shards may have none.
type leaderless struct {
	view *observe.View
	// s is nil for a controller of which this node knows nothing.
	s *layout.Shard
}

func (l leaderless) String() string {
	v, s := l.view, l.s
	if s == nil {
		return "this node has not heard from the others since it started: check that they run, and can reach it"
	}
	for _, side := range [][]base.Member{s.Config.Voters, s.Config.Outgoing} {
		switch voters := layout.NodesOf(side); {
		case len(voters) == 0 || layout.Majority(voters, v.Alive):
		case slices.ContainsFunc(voters, func(id base.NodeID) bool { return v.Layout.Displaced(id) && !v.Live(id) }):
			return fmt.Sprintf("it needs a majority of its voters: bring back %s, "+
				"where a former node is the one of that name "+
				"on its earlier data directory, or see \"shardctl recover --help\" for nodes that are lost for good",
				v.NameList(slices.DeleteFunc(voters, v.Live)))
		case v.Layout.BeyondRepair(voters):
			return fmt.Sprintf("most of its voters have left the cluster (%s): see \"shardctl recover --help\"",
				v.NameList(voters))
		default:
			return fmt.Sprintf("it needs a majority of its voters: bring back %s, "+
				"or see \"shardctl recover --help\" for nodes that are lost for good",
				v.NameList(slices.DeleteFunc(voters,
					func(id base.NodeID) bool { return v.Live(id) || v.Layout.Retired(id) })))
		}
	}
	mayLead := func(m base.Member) bool { return v.Alive(m.Node) && v.WhyParked(s, m) == "" }
	if v.Serving() && !slices.ContainsFunc(s.Config.Voters, mayLead) {
		return "all its live replicas are parked, and none leads until that is put right"
	}
	return fmt.Sprintf("most of its voters are live, so an election is due: if this lasts, "+
		"check the network between them and \"shardctl replicas %d\"", s.Group)
}

// whyBehind says what holds up a replica on a live node.
func (r *Reporter) whyBehind(s *layout.Shard, node base.NodeID) string {
	if r.view.Peers.Condition(node).DiskFull {
		return "its disk is full: free some space"
	}
	return fmt.Sprintf("\"shardctl replicas %d\" shows its progress", s.Group)
}

// diskNotes names the nodes that take no commands. Shards that have a majority elsewhere go on.
func (r *Reporter) diskNotes() []string {
	var full problems
	for _, node := range r.layout.Members {
		if id := layout.IDOf(node); r.view.Live(id) && r.view.Peers.Condition(id).DiskFull {
			full.add("the disk of node %s is full, so shards that need it for a majority take only deletes; "+
				"free some space, delete keys, or drop a space", node.GetName())
		}
	}
	return full.lines
}

// clockNotes names the nodes whose clocks need setting. The shards serve all the same.
func (r *Reporter) clockNotes() []string {
	var notes problems
	for _, node := range r.layout.Members {
		if id := layout.IDOf(node); r.view.Peers.Condition(id).ClockOff && r.view.Live(id) {
			notes.add("the clock of node %s is far from the other nodes', so it leads only where no other can; "+
				"set its clock", node.GetName())
		}
	}
	return notes.lines
}

// aheadNotes names the shards whose time is ahead of the clocks. They serve all the same.
func (r *Reporter) aheadNotes() []string {
	var notes problems
	for s := range r.layout.UserShards() {
		if ahead := r.view.TimeAhead(s); ahead > base.MaxStandstill {
			notes.add("the time of shard %d of space %q is %v ahead of its leader's clock, "+
				"since a clock is or was wrong; durations run at the true rate, "+
				"and a backup and restore sets the time right", s.Group, s.Space.Name, ahead.Round(time.Second))
		}
	}
	return notes.lines
}

// nameNotes explains the namesakes that wait, and the probation.
func (r *Reporter) nameNotes() []string {
	var notes problems
	for _, holder := range r.layout.Members {
		for _, node := range r.view.Namesakes.Of(holder) {
			notes.add("a node named %s runs at %s on another data directory than the member of that name, and waits: %s",
				node.GetName(), words.Quote(node.GetAddress()),
				cmp.Or(r.view.Namesakes.WhyWaiting(node, holder), "it is about to take the name"))
		}
	}
	if id := r.layout.Probation(); id != 0 {
		notes.add("node %s has lately changed its data directory; if that was a mistake, such as a missed mount, "+
			"start it on the earlier one", r.view.NodeName(id))
	}
	return notes.lines
}

// clusterVersionNotes says what keeps the cluster from this node's newest version, if anything does.
func (r *Reporter) clusterVersionNotes() []string {
	l, newest := r.layout, layout.ClusterVersionOf(r.view.Node)
	if l.ClusterVersion() >= newest || len(l.Members) == 0 {
		return nil
	}
	why := fmt.Sprintf(`it rises in %v, or at once with "shardctl upgrade --cluster"`, r.view.Duration(r.view.UntilRise()).Round(time.Minute))
	if older := l.OlderThan(newest); len(older) > 0 {
		why = "that needs a newer build on " + strings.Join(older, ", ")
	} else if l.ClusterVersionHeld() {
		why = `it is held, and "shardctl upgrade --cluster" raises it`
	}
	return []string{fmt.Sprintf("the cluster is at version %d, and not yet at %d: %s", l.ClusterVersion(), newest, why)}
}
