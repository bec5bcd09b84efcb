package shardctl

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// leadership holds the parts that decide, for one term in which this node leads the controller. None of
// their state is needed for safety, since the next leader starts with nothing.
type leadership struct {
	*env
	requests requestQueue
	runner   runner
	upgrader clusterUpgrader
	growth   spaceGrowth
	voters   voterKeeper
	// maintainFirst makes requests and maintenance take turns, so that neither starves the other.
	maintainFirst bool
}

func newLeadership(v *observe.View, send func(base.NodeID, *pb.Note), wake func()) *leadership {
	e := &env{View: v, orders: newOrders(v, send), balancer: newBalancer(v), admissions: newAdmissions(v), wake: wake}
	e.keepers = &keepers{View: v, orders: e.orders, behind: map[base.GroupID]bool{}, later: map[base.SpaceID]*pb.Keeping{}}
	l := &leadership{
		env: e, runner: runner{env: e, runs: map[base.OpID]driver{}},
		upgrader: clusterUpgrader{env: e}, growth: spaceGrowth{View: v}, voters: voterKeeper{env: e},
	}
	l.requests.runner = &l.runner
	return l
}

// decide sends the orders that the layout calls for, fills the draft of the next write, and returns the
// answers that wait for that write. A write holds either requests or maintenance, which keeps their
// decisions from touching the same row.
func (l *leadership) decide(d *layout.Draft) (answers []answer) {
	if l.maintainFirst {
		l.maintain(d)
	}
	if d.Empty() {
		answers = l.requests.take(d)
	}
	if d.Empty() && !l.maintainFirst {
		l.maintain(d)
	}
	l.maintainFirst = len(answers) > 0
	return answers
}

// maintain does what no request has asked for, the most urgent first.
func (l *leadership) maintain(d *layout.Draft) {
	l.upgrader.maintain(d)
	l.runner.finishDrop(d)
	if d.Empty() {
		l.keepers.adopt(d)
	}
	if !d.Empty() {
		return
	}
	healthChanged := l.CheckHealth()
	l.balancer.outdated = l.balancer.outdated || healthChanged
	l.admissions.admit(d)
	if !d.Empty() {
		return // The end of a removal writes a node's row too.
	}
	l.recordIncidents(d)
	l.recordDescriptors(d)
	l.runner.advance(d)
	l.orders.dropStrayLearners()
	l.keepers.order()
	l.Term.Closures.ReleaseNames(d)
	l.growth.grow(d)
	moving := l.voters.maintain(d)
	if !moving {
		l.balancer.balance(d)
	}
}

// receiveReports passes what is new in a node's reports to the parts that it concerns.
func (l *leadership) receiveReports(from base.NodeID, batch *pb.Reports) {
	for _, report := range batch.GetReports() {
		d := wire.DescriptorOf(report.GetShard())
		if len(d.Config.Voters) == 0 {
			continue
		}
		news := l.TakeReport(from, batch, report, d)
		l.upgrader.noteReport(report)
		l.orders.noteReport(d, news)
		l.keepers.noteReport(d, report)
		l.balancer.noteReport(report, news)
	}
	l.wake()
	seen := &pb.ReportsSeen{Serial: batch.GetSerial(), Boot: batch.GetBoot(), ControllerTerm: uint64(l.LeadingTerm())}
	l.orders.send(from, &pb.Note{Body: &pb.Note_ReportsSeen{ReportsSeen: seen}})
}

// forget drops all that is known of a shard that is gone, or that never was.
func (l *leadership) forget(group base.GroupID) {
	l.Term.Reports.Forget(group)
	delete(l.orders.last, group)
	delete(l.balancer.histories, group)
}

// recordDescriptors brings the layout up to the reports. A shard stays unrecorded until the layout
// shows its descriptor, so a write that fails loses nothing.
func (l *leadership) recordDescriptors(d *layout.Draft) {
	reports, recorded := &l.Term.Reports, map[base.OpID]bool{}
	for _, group := range reports.UnrecordedShards() {
		if d.Full() {
			return
		}
		reported, s := l.Newest(group), l.Layout.Shards[group]
		if s != nil && (s.Gone() || !reported.Newer(s.Descriptor)) {
			reports.MarkRecorded(group)
			if s.Gone() {
				l.forget(group)
			}
			continue
		}
		op := l.Layout.Operations.HolderOf(group, reported.Space.ID)
		switch rules := kinds[op.Kind()]; {
		case recorded[op.ID()]:
		case rules.applied != nil && rules.applied(l.View, op):
			recorded[op.ID()] = true
			rules.record(l.View, d, op)
		case s != nil && reported.Span == s.Span:
			reported.Space = s.Space
			d.Put(layout.ShardRow(reported, s.Marks))
		case s == nil && group == base.ControllerGroup:
			reported.Space = layout.ControllerSpace()
			d.Put(layout.ShardRow(reported, layout.Marks{}))
		default:
			l.Logger.Warn("ignoring a report of a shard that no operation made", "shard", group, "epoch", reported.Epoch)
			reports.MarkRecorded(group)
			l.forget(group)
		}
	}
}
