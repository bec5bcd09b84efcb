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

// reporter answers the requests for status and lists. It decides nothing.
type reporter struct {
	view   *view
	layout *layout
	// operationStatus returns an operation as users see it, with its progress if that is known.
	operationStatus func(operation) *sharddpb.Operation
}

// newReporter returns a reporter that tells what v shows.
func newReporter(v *view, operationStatus func(operation) *sharddpb.Operation) *reporter {
	return &reporter{view: v, layout: v.layout, operationStatus: operationStatus}
}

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
func (r *reporter) Status() *sharddpb.StatusResponse {
	l := r.layout
	status := &sharddpb.StatusResponse{Cluster: r.view.clusterID.String(), Nodes: uint32(len(l.members))}
	status.ControllerSettled = l.votersSettled() && !r.view.votersCrowded()
	status.ClusterVersion, status.ClusterVersionHeld = uint32(l.clusterVersion()), l.clusterVersionHeld()
	if leader, _ := r.view.leader(); leader != 0 {
		status.ControllerLeader = r.view.nodeName(leader)
	}
	if own := l.shards[base.ControllerGroup]; own != nil {
		status.ControllerVoters = r.view.voterNames(own)
	}
	for _, in := range l.shownSpaces() {
		status.Shards += uint32(in.shardCount())
	}

	var f findings
	r.inspectShards(&f)
	r.inspectNodes(&f)
	status.LiveNodes = uint32(len(l.members) - f.absences.total)
	status.Healthy = f.outages.total == 0
	status.Full = status.GetHealthy() && f.parked.total+f.flaws.total == 0
	status.Notes = slices.Concat(r.nameNotes(), r.diskNotes(), r.clockNotes(), r.aheadNotes(), r.clusterVersionNotes(), f.hotKeys.lines, f.remarks.lines)
	if !status.GetFull() {
		status.Problems = f.lines()
	}
	return status
}

func (r *reporter) inspectNodes(f *findings) {
	leader, _ := r.view.leader()
	for _, node := range r.layout.members {
		switch {
		case r.view.Live(idOf(node)):
		case len(r.view.namesakes.of(node)) > 0:
			f.absences.add("node %s is not live, and one of that name runs on another data directory; "+
				"if a mount was missed, start it on the right one", node.GetName())
		case leader == 0:
			f.absences.add("node %s is not live; start it, or check the network to %s", node.GetName(), node.GetAddress())
		default:
			f.absences.add("node %s is not live; start it, check the network to %s, or run \"shardctl node remove %[1]s\" if it is lost for good", node.GetName(), node.GetAddress())
		}
	}
}

func (r *reporter) inspectShards(f *findings) {
	l, own := r.layout, r.layout.shards[base.ControllerGroup]
	switch leader, _ := r.view.leader(); {
	case leader == 0:
		f.outages.add("the controller has no leader, so the state of the shards is unknown; %v", leaderless{r.view, own})
	case leader != r.view.self:
		f.outages.add("only the controller's leader, %s, knows the state of the shards", r.view.nodeName(leader))
	case !r.view.serving() || own == nil:
		f.outages.add("the controller's leader is still starting; ask again shortly")
	default:
		if !l.votersSettled() {
			f.flaws.add("the controller does not have its %s yet; it adds them by itself, from the nodes that are live", count(l.votersWanted(), "voter"))
		}
		r.inspectReplicas(own, f)
		r.inspectZones(own, r.view.newPlacement(machineName), f)
		r.inspectClosing(f)
		for _, in := range l.shownSpaces() {
			r.inspectCopies(in, f)
		}
		for s := range l.userShards() {
			if !s.space.hidden() {
				r.inspectUserShard(s, f)
			}
		}
	}
}

func (r *reporter) inspectUserShard(s *shard, f *findings) {
	r.inspectReplicas(s, f)
	if key, hot := r.view.hotKey(s); hot {
		f.hotKeys.add("key %s of space %q draws most of the calls of shard %d, and no split can share them out", quote(key), s.Space.Name, s.Group)
	}
}

func (r *reporter) inspectReplicas(s *shard, f *findings) {
	report, leader := r.view.reportOf(s), r.view.leaderOf(s)
	if leader == 0 {
		f.outages.add("%s has no leader; %v", shardText(s), leaderless{r.view, s})
	} else if why := report.GetDispute(); why != "" {
		f.outages.add("%s takes no calls: %s", shardText(s), why)
	}
	for _, m := range s.Config.Members() {
		switch why := r.view.whyParked(s, m); {
		case why == "":
		case m.Node == leader:
			f.outages.add("%s serves nothing, since its leader is parked on %s: %s", shardText(s), r.view.nodeName(m.Node), why)
		default:
			f.parked.add("a replica of %s is parked on %s: %s", shardText(s), r.view.nodeName(m.Node), why)
		}
	}
	if !s.Config.Settled() {
		f.flaws.add("%s is changing its replicas; \"shardctl ops\" shows the progress", shardText(s))
	}
	for _, m := range s.Config.Voters {
		switch {
		case r.layout.retired(m.Node):
			f.flaws.add("%s has lost its replica on %s, and waits for the balancer or \"shardctl move\" to replace it", shardText(s), r.view.nodeName(m.Node))
		case !r.view.Live(m.Node):
			f.flaws.add("%s has a replica on %s, which is not live; bring that node back, or remove it", shardText(s), r.view.nodeName(m.Node))
		case r.view.behind(s, m.Node) && r.view.whyParked(s, m) == "":
			f.flaws.add("%s has a replica on %s that has not caught up; %s", shardText(s), r.view.nodeName(m.Node), r.whyBehind(s, m.Node))
		}
	}
}

// Ready reports whether this node should be sent clients. Shards serve without the controller, so
// hearing most of the nodes is enough.
func (r *reporter) Ready() bool {
	members := make([]base.NodeID, len(r.layout.members))
	for i, node := range r.layout.members {
		members[i] = idOf(node)
	}
	leader, _ := r.view.leader()
	return !r.view.Leaving(r.view.self) && (leader != 0 || majority(members, r.view.Live))
}
