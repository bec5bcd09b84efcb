package status

import (
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	sharddpb "github.com/shardd/shardd/proto"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/planner"
	"github.com/shardd/shardd/shardctl/words"
)

const (
	// MaxProblems bounds the problems that a status spells out.
	MaxProblems = 20
	// maxParked bounds those that are parked replicas. They come first, since they may be the cause
	// of the others.
	maxParked = MaxProblems / 2
)

// Reporter answers the requests for status and lists. It decides nothing.
type Reporter struct {
	view   *observe.View
	layout *layout.Layout
	// operationStatus returns an operation as users see it, with its progress if that is known.
	operationStatus func(layout.Operation) *sharddpb.Operation
}

// NewReporter returns a reporter that tells what v shows.
func NewReporter(v *observe.View, operationStatus func(layout.Operation) *sharddpb.Operation) *Reporter {
	return &Reporter{view: v, layout: v.Layout, operationStatus: operationStatus}
}

// problems collects the first few complaints and counts the rest.
type problems struct {
	lines []string
	total int
}

func (p *problems) add(format string, args ...any) {
	p.total++
	if len(p.lines) < MaxProblems {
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
	lines := slices.Concat(f.parked.lines[:min(len(f.parked.lines), maxParked)], f.outages.lines, f.absences.lines,
		f.flaws.lines)
	lines = lines[:min(len(lines), MaxProblems)]
	if more := f.outages.total + f.parked.total + f.absences.total + f.flaws.total - len(lines); more > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", more))
	}
	return lines
}

// Status sums up the cluster. Only the controller's leader hears from the shards, so no other node
// calls it healthy.
func (r *Reporter) Status() *sharddpb.StatusResponse {
	l := r.layout
	status := &sharddpb.StatusResponse{
		Cluster:            r.view.ClusterID.String(),
		Nodes:              uint32(len(l.Members)),
		ControllerSettled:  l.VotersSettled() && !r.view.VotersCrowded(),
		ClusterVersion:     uint32(l.ClusterVersion()),
		ClusterVersionHeld: l.ClusterVersionHeld(),
	}
	if leader, _ := r.view.Leader(); leader != 0 {
		status.ControllerLeader = r.view.NodeName(leader)
	}
	if own := l.Shards[base.ControllerGroup]; own != nil {
		status.ControllerVoters = r.view.VoterNames(own)
	}
	for _, in := range l.ShownSpaces() {
		status.Shards += uint32(in.ShardCount())
	}

	var f findings
	r.inspectShards(&f)
	r.inspectNodes(&f)
	status.LiveNodes = uint32(len(l.Members) - f.absences.total)
	status.Healthy = f.outages.total == 0
	status.Full = status.GetHealthy() && f.parked.total+f.flaws.total == 0
	status.Notes = slices.Concat(r.barNotes(), r.nameNotes(), r.diskNotes(), r.clockNotes(), r.aheadNotes(), r.timerNotes(), r.messageNotes(), r.clusterVersionNotes(),
		f.hotKeys.lines, f.remarks.lines)
	if !status.GetFull() {
		status.Problems = f.lines()
	}
	return status
}

func (r *Reporter) inspectNodes(f *findings) {
	leader, _ := r.view.Leader()
	for _, node := range r.layout.Members {
		switch {
		case r.view.Live(layout.IDOf(node)):
		case len(r.view.Namesakes.Of(node)) > 0:
			f.absences.add("node %s is not live, and one of that name runs on another data directory; "+
				"if a mount was missed, start it on the right one", node.GetName())
		case leader == 0:
			f.absences.add("node %s is not live; start it, or check the network to %s", node.GetName(), node.GetAddress())
		default:
			f.absences.add("node %s is not live; start it, check the network to %s, "+
				"or run \"shardctl node remove %[1]s\" if it is lost for good", node.GetName(), node.GetAddress())
		}
	}
}

func (r *Reporter) inspectShards(f *findings) {
	l, own := r.layout, r.layout.Shards[base.ControllerGroup]
	switch leader, _ := r.view.Leader(); {
	case leader == 0:
		f.outages.add("the controller has no leader, so the state of the shards is unknown; %v", leaderless{r.view, own})
	case leader != r.view.Self:
		f.outages.add("only the controller's leader, %s, knows the state of the shards", r.view.NodeName(leader))
	case !r.view.Serving() || own == nil:
		f.outages.add("the controller's leader is still starting; ask again shortly")
	default:
		if !l.VotersSettled() {
			f.flaws.add("the controller does not have its %s yet; it adds them by itself, from the nodes that are live",
				words.Count(l.VotersWanted(), "voter"))
		}
		r.inspectReplicas(own, f)
		r.inspectZones(own, r.view.NewPlacement(layout.MachineName), f)
		r.inspectClosing(f)
		for _, in := range l.ShownSpaces() {
			r.inspectCopies(in, f)
		}
		for s := range l.UserShards() {
			if !s.Owner.Hidden() {
				r.inspectUserShard(s, f)
			}
		}
	}
}

func (r *Reporter) inspectUserShard(s *layout.Shard, f *findings) {
	r.inspectReplicas(s, f)
	if key, hot := r.view.HotKey(s); hot {
		f.hotKeys.add("key %s of space %q draws most of the calls of shard %d, and no split can share them out",
			words.Quote(key), s.Space.Name, s.Group)
	}
}

func (r *Reporter) inspectReplicas(s *layout.Shard, f *findings) {
	report, leader := r.view.ReportOf(s), r.view.LeaderOf(s)
	if leader == 0 {
		f.outages.add("%s has no leader; %v", layout.ShardText(s), leaderless{r.view, s})
	} else if why := report.GetDispute(); why != "" {
		f.outages.add("%s takes no calls: %s", layout.ShardText(s), why)
	}
	for _, m := range s.Config.Members() {
		switch why := r.view.WhyParked(s, m); {
		case why == "":
		case m.Node == leader:
			f.outages.add("%s serves nothing, since its leader is parked on %s: %s",
				layout.ShardText(s), r.view.NodeName(m.Node), why)
		default:
			f.parked.add("a replica of %s is parked on %s: %s", layout.ShardText(s), r.view.NodeName(m.Node), why)
		}
	}
	if !s.Config.Settled() {
		f.flaws.add("%s is changing its replicas; \"shardctl ops\" shows the progress", layout.ShardText(s))
	}
	for _, m := range s.Config.Voters {
		switch {
		case r.layout.Retired(m.Node):
			f.flaws.add("%s has lost its replica on %s, and waits for the balancer or \"shardctl move\" to replace it",
				layout.ShardText(s), r.view.NodeName(m.Node))
		case !r.view.Live(m.Node):
			f.flaws.add("%s has a replica on %s, which is not live; bring that node back, or remove it",
				layout.ShardText(s), r.view.NodeName(m.Node))
		case r.view.Behind(s, m.Node) && r.view.WhyParked(s, m) == "":
			f.flaws.add("%s has a replica on %s that has not caught up; %s",
				layout.ShardText(s), r.view.NodeName(m.Node), r.whyBehind(s, m.Node))
		}
	}
}

// InTouch reports whether this node hears enough of its cluster to be sent clients. Shards serve without the controller, so
// hearing most of the nodes is enough.
func (r *Reporter) InTouch() bool {
	members := make([]base.NodeID, len(r.layout.Members))
	for i, node := range r.layout.Members {
		members[i] = layout.IDOf(node)
	}
	leader, _ := r.view.Leader()
	return leader != 0 || layout.Majority(members, r.view.Live)
}

// inspectCopies looks for shards of a space that have the wrong number of replicas, or too many in one zone.
// One that is pinned is as an operator left it, and no waiting will change it, so it does not keep the
// cluster from being full.
func (r *Reporter) inspectCopies(in *layout.Space, f *findings) {
	due, nodes := r.view.DueReplicas(in), r.view.NewPlacement(in.Machine)
	for s := range in.From("") {
		voters := len(s.Config.Voters)
		switch {
		case s.Pinned && voters < due:
			f.remarks.add("shard %d has %s, and space %q is set to %d; it is pinned, so move it to more nodes, "+
				"or run \"shardctl unpin %[1]d\"", s.Group, words.Count(voters, "replica"), in.Name, due)
		case !s.Pinned && voters != due:
			f.flaws.add("shard %d has %s, and space %q is set to %d; \"shardctl balancer\" shows whether it is on, "+
				"and it needs a live node for each replica", s.Group, words.Count(voters, "replica"), in.Name, due)
		default:
			r.inspectZones(s, nodes, f)
		}
	}
	if in.Row.GetWantedReplicas() == 0 && in.Replicas < planner.SturdyReplicas && nodes.Size() >= planner.SturdyReplicas {
		f.remarks.add("space %q keeps %s although there are nodes for %d, and nothing records whether that was asked "+
			"for; settle it with \"shardctl space set %[1]s --replicas N\"",
			in.Name, words.Count(in.Replicas, "replica"), planner.SturdyReplicas)
	}
}

// inspectZones names a shard that needlessly depends on one zone. If it is pinned, an operator chose that.
func (r *Reporter) inspectZones(s *layout.Shard, nodes *observe.Placement, f *findings) {
	replicas := len(s.Config.Voters)
	if s.Group == base.ControllerGroup {
		replicas = r.layout.VotersWanted()
	}
	const finding = "%s would lose its majority with zone %q, and other zones have room; "
	switch z, crowded := nodes.CrowdedZone(s, replicas); {
	case !crowded:
	case s.Pinned:
		f.remarks.add(finding+"it is pinned, and \"shardctl unpin %d\" lets it be spread", layout.ShardText(s), z, s.Group)
	default:
		f.flaws.add(finding+"\"shardctl balancer\" shows whether it is being spread", layout.ShardText(s), z)
	}
}

func (r *Reporter) inspectClosing(f *findings) {
	for _, in := range r.layout.Closing {
		absent := r.view.Term.Closures.Unreachable(in)
		switch {
		case len(absent) == 0:
		case r.layout.Named[in.Name] != nil:
			// A leader of the first release has given the name out while it was held.
			f.remarks.add("an earlier space named %q was dropped, but may still take writes on %s, which the "+
				"controller cannot reach; bring them back, or keep clients away from them", in.Name, r.view.NameList(absent))
		default:
			f.remarks.add(observe.HeldName, in.Name, r.view.NameList(absent))
		}
	}
}
