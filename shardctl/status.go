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
	p.total++
	if len(p.lines) < maxProblems {
		p.lines = append(p.lines, fmt.Sprintf(format, args...))
	}
}

// findings is what a status has found wrong.
type findings struct {
	// outages keep the cluster from being healthy, and parked replicas and flaws from being full.
	// Absences, hot keys and other remarks do neither.
	outages, parked, flaws, absences, hotKeys, remarks problems
}

// lines spells out the first problems, and counts the rest.
func (f *findings) lines() []string {
	lines := slices.Concat(f.parked.lines[:min(len(f.parked.lines), maxParked)], f.outages.lines, f.absences.lines, f.flaws.lines)
	lines = lines[:min(len(lines), maxProblems)]
	if more := f.outages.total + f.parked.total + f.absences.total + f.flaws.total - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// Status sums up the cluster. Only the controller's leader hears from the shards, so no other node
// calls it healthy.
func (c *Controller) Status() *sharddpb.StatusResponse {
	l := c.layout
	status := &sharddpb.StatusResponse{Cluster: c.opts.Cluster.String(), Nodes: uint32(len(l.members))}
	status.ControllerSettled = l.votersSettled() && !c.votersCrowded()
	status.ClusterVersion, status.ClusterVersionHeld = uint32(l.clusterVersion()), l.clusterVersionHeld()
	if leader, _ := c.Leader(); leader != 0 {
		status.ControllerLeader = c.NodeName(leader)
	}
	if own := l.shards[base.ControllerGroup]; own != nil {
		status.ControllerVoters = c.voterNames(own)
	}
	for _, in := range l.shownSpaces() {
		status.Shards += uint32(in.shards.Len())
	}

	var f findings
	c.inspectShards(&f)
	c.inspectNodes(&f)
	status.LiveNodes = uint32(len(l.members) - f.absences.total)
	status.Healthy = f.outages.total == 0
	status.Full = status.GetHealthy() && f.parked.total+f.flaws.total == 0
	status.Notes = slices.Concat(c.nameNotes(), c.diskNotes(), c.clockNotes(), c.aheadNotes(), c.clusterVersionNotes(), f.hotKeys.lines, f.remarks.lines)
	if !status.GetFull() {
		status.Problems = f.lines()
	}
	return status
}

func (c *Controller) inspectNodes(f *findings) {
	leader, _ := c.Leader()
	for _, node := range c.layout.members {
		switch {
		case c.host.Live(idOf(node)):
		case len(c.namesakesOf(node)) > 0:
			f.absences.add("node %s is not live, and one of that name runs on another data directory; "+
				"if a mount was missed, start it on the right one", node.GetName())
		case leader == 0:
			f.absences.add("node %s is not live; start it, or check the network to %s", node.GetName(), node.GetAddress())
		default:
			f.absences.add("node %s is not live; start it, check the network to %s, or run \"shardctl node remove %[1]s\" if it is lost for good", node.GetName(), node.GetAddress())
		}
	}
}

func (c *Controller) inspectShards(f *findings) {
	l, own := c.layout, c.layout.shards[base.ControllerGroup]
	switch leader, _ := c.Leader(); {
	case leader == 0:
		f.outages.add("the controller has no leader, so the state of the shards is unknown; %v", leaderless{c, own})
	case leader != c.self:
		f.outages.add("only the controller's leader, %s, knows the state of the shards", c.NodeName(leader))
	case !c.Serving() || own == nil:
		f.outages.add("the controller's leader is still starting; ask again shortly")
	default:
		if !l.votersSettled() {
			f.flaws.add("the controller does not have its %s yet; it adds them by itself, from the nodes that are live", count(l.votersWanted(), "voter"))
		}
		c.inspectReplicas(own, f)
		c.inspectZones(own, c.newPlacement(machineName), f)
		c.inspectClosing(f)
		for _, in := range l.shownSpaces() {
			c.inspectCopies(in, f)
		}
		for s := range l.userShards() {
			if !s.space.hidden() {
				c.inspectUserShard(s, f)
			}
		}
	}
}

func (c *Controller) inspectUserShard(s *shard, f *findings) {
	c.inspectReplicas(s, f)
	if key, hot := c.hotKey(s); hot {
		f.hotKeys.add("key %s of space %q draws most of the calls of shard %d, and no split can share them out", quote(key), s.Space.Name, s.Group)
	}
}

func (c *Controller) inspectReplicas(s *shard, f *findings) {
	report, leader := c.reportOf(s), c.leaderOf(s)
	if leader == 0 {
		f.outages.add("%s has no leader; %v", shardText(s), leaderless{c, s})
	} else if why := report.GetDispute(); why != "" {
		f.outages.add("%s takes no calls: %s", shardText(s), why)
	}
	for _, m := range s.Config.Members() {
		switch why := c.whyParked(s, m); {
		case why == "":
		case m.Node == leader:
			f.outages.add("%s serves nothing, since its leader is parked on %s: %s", shardText(s), c.NodeName(m.Node), why)
		default:
			f.parked.add("a replica of %s is parked on %s: %s", shardText(s), c.NodeName(m.Node), why)
		}
	}
	if !s.Config.Settled() {
		f.flaws.add("%s is changing its replicas; \"shardctl ops\" shows the progress", shardText(s))
	}
	for _, m := range s.Config.Voters {
		switch {
		case c.layout.retired(m.Node):
			f.flaws.add("%s has lost its replica on %s, and waits for the balancer or \"shardctl move\" to replace it", shardText(s), c.NodeName(m.Node))
		case !c.host.Live(m.Node):
			f.flaws.add("%s has a replica on %s, which is not live; bring that node back, or remove it", shardText(s), c.NodeName(m.Node))
		case c.behind(s, m.Node) && c.whyParked(s, m) == "":
			f.flaws.add("%s has a replica on %s that has not caught up; %s", shardText(s), c.NodeName(m.Node), c.whyBehind(s, m.Node))
		}
	}
}

// Ready reports whether this node should be sent clients. Shards serve without the controller, so
// hearing most of the nodes is enough.
func (c *Controller) Ready() bool {
	members := make([]base.NodeID, len(c.layout.members))
	for i, node := range c.layout.members {
		members[i] = idOf(node)
	}
	leader, _ := c.Leader()
	return !c.host.Leaving(c.self) && (leader != 0 || majority(members, c.host.Live))
}
