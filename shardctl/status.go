package shardctl

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
)

const (
	// maxProblems bounds the problems that a status spells out.
	maxProblems = 20
	// maxParked bounds those that are parked replicas. They come first, since they may be the cause
	// of the others.
	maxParked = maxProblems / 2
)

// problems collects the first few complaints and counts the rest.
type problems struct {
	lines []string
	total int
}

func (p *problems) add(format string, args ...any) {
	if p.total++; len(p.lines) < maxProblems {
		p.lines = append(p.lines, fmt.Sprintf(format, args...))
	}
}

// Status sums up the cluster. Only the controller's leader hears from the shards, so no other node
// calls it healthy.
func (c *Controller) Status() *sharddpb.StatusResponse {
	l := c.layout
	status := &sharddpb.StatusResponse{Cluster: c.opts.Cluster.String(), Nodes: uint32(len(l.members)), ControllerSettled: l.votersSettled()}
	// outages keep the cluster from being healthy, and parked replicas and flaws from being full.
	// Absences and hot keys do neither.
	var outages, parked, flaws, absences, hotKeys problems

	leader, _ := c.Leader()
	if leader != 0 {
		status.ControllerLeader = c.NodeName(leader)
	}
	own := l.shards[base.ControllerGroup]
	if own != nil {
		status.ControllerVoters = c.voterNames(own)
	}
	switch {
	case leader == 0:
		outages.add("the controller has no leader, so the state of the shards is unknown; %v", leaderless{c, own})
	case leader != c.self:
		outages.add("only the controller's leader, %s, knows the state of the shards", c.NodeName(leader))
	case !c.Serving() || own == nil:
		outages.add("the controller's leader is still starting; ask again shortly")
	default:
		if !status.GetControllerSettled() {
			flaws.add("the controller does not have its %s yet; it adds them by itself, from the nodes that are live", count(l.votersWanted(), "voter"))
		}
		c.inspect(own, &outages, &parked, &flaws)
		for s := range l.userShards() {
			if s.space.hidden() {
				continue
			}
			c.inspect(s, &outages, &parked, &flaws)
			if voters := len(s.Config.Voters); voters != s.space.replicas && !s.pinned {
				flaws.add("shard %d has %s, and space %q is set to %d; \"shardctl balancer\" shows whether it is on, and it needs a live node for each replica", s.Group, count(voters, "replica"), s.Space.Name, s.space.replicas)
			}
			if key, hot := c.hotKey(s); hot {
				hotKeys.add("key %s of space %q draws most of the calls of shard %d, and no split can share them out", quote(key), s.Space.Name, s.Group)
			}
		}
	}
	for _, in := range l.shownSpaces() {
		status.Shards += uint32(in.shards.Len())
	}
	for _, node := range l.members {
		if c.host.Live(base.NodeID(node.GetId())) {
			status.LiveNodes++
		} else if leader == 0 {
			absences.add("node %s is not live; start it, or check the network to %s", node.GetName(), node.GetAddress())
		} else {
			absences.add("node %s is not live; start it, check the network to %s, or run \"shardctl node remove %[1]s\" if it is lost for good", node.GetName(), node.GetAddress())
		}
	}

	status.Notes = append(c.clockNotes(), hotKeys.lines...)
	status.Healthy = outages.total == 0
	status.Full = status.GetHealthy() && parked.total+flaws.total == 0
	status.Notes = append(c.diskNotes(), status.GetNotes()...)
	if !status.GetFull() {
		lines := slices.Concat(parked.lines[:min(len(parked.lines), maxParked)], outages.lines, absences.lines, flaws.lines)
		status.Problems = lines[:min(len(lines), maxProblems)]
		if more := outages.total + parked.total + absences.total + flaws.total - len(status.GetProblems()); more > 0 {
			status.Problems = append(status.Problems, fmt.Sprintf("and %d more", more))
		}
	}
	return status
}

func (c *Controller) inspect(s *shard, outages, parked, flaws *problems) {
	report, leader := c.reportOf(s), c.leaderOf(s)
	if leader == 0 {
		outages.add("%s has no leader; %v", shardText(s), leaderless{c, s})
	} else if why := report.GetDispute(); why != "" {
		outages.add("%s takes no calls: %s", shardText(s), why)
	}
	for _, m := range s.Config.Members() {
		switch why := c.whyParked(s, m); {
		case why == "":
		case m.Node == leader:
			outages.add("%s serves nothing, since its leader is parked on %s: %s", shardText(s), c.NodeName(m.Node), why)
		default:
			parked.add("a replica of %s is parked on %s: %s", shardText(s), c.NodeName(m.Node), why)
		}
	}
	if !s.Config.Settled() {
		flaws.add("%s is changing its replicas; \"shardctl ops\" shows the progress", shardText(s))
	}
	for _, m := range s.Config.Voters {
		switch {
		case c.layout.retired(m.Node):
			flaws.add("%s has lost its replica on %s, and waits for the balancer or \"shardctl move\" to replace it", shardText(s), c.NodeName(m.Node))
		case !c.host.Live(m.Node):
			flaws.add("%s has a replica on %s, which is not live; bring that node back, or remove it", shardText(s), c.NodeName(m.Node))
		case slices.Contains(report.GetBehind(), uint64(m.Node)) && c.whyParked(s, m) == "":
			flaws.add("%s has a replica on %s that has not caught up; %s", shardText(s), c.NodeName(m.Node), c.whyBehind(s, m.Node))
		}
	}
}
