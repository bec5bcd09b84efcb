package shardctl

import (
	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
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

func newLeadership(v *view, send func(base.NodeID, *pb.Note), wake func()) *leadership {
	e := &env{view: v, orders: newOrders(v, send), balancer: newBalancer(v), admissions: newAdmissions(v), wake: wake}
	l := &leadership{
		env: e, runner: runner{env: e, runs: map[base.OpID]driver{}},
		upgrader: clusterUpgrader{env: e}, growth: spaceGrowth{view: v}, voters: voterKeeper{env: e},
	}
	l.requests.runner = &l.runner
	return l
}

// decide sends the orders that the layout calls for, fills the draft of the next write, and returns the
// answers that wait for that write. A write holds either requests or maintenance, which keeps their
// decisions from touching the same row.
func (l *leadership) decide(d *draft) (answers []answer) {
	if l.maintainFirst {
		l.maintain(d)
	}
	if d.empty() {
		answers = l.requests.take(d)
	}
	if d.empty() && !l.maintainFirst {
		l.maintain(d)
	}
	l.maintainFirst = len(answers) > 0
	return answers
}

// maintain does what no request has asked for, the most urgent first.
func (l *leadership) maintain(d *draft) {
	l.upgrader.maintain(d)
	if !d.empty() {
		return
	}
	healthChanged := l.checkHealth()
	l.balancer.outdated = l.balancer.outdated || healthChanged
	l.admissions.admit(d)
	if !d.empty() {
		return // The end of a removal writes a node's row too.
	}
	l.recordDescriptors(d)
	l.runner.advance(d)
	l.orders.dropStrayLearners()
	l.term.closures.releaseNames(d)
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
		news := l.takeReport(from, batch, report, d)
		l.upgrader.noteReport(report)
		l.orders.noteReport(d, news)
		l.balancer.noteReport(report, news)
	}
	l.wake()
	seen := &pb.ReportsSeen{Serial: batch.GetSerial(), Boot: batch.GetBoot(), ControllerTerm: uint64(l.leadingTerm())}
	l.orders.send(from, &pb.Note{Body: &pb.Note_ReportsSeen{ReportsSeen: seen}})
}

// forget drops all that is known of a shard that is gone, or that never was.
func (l *leadership) forget(group base.GroupID) {
	l.term.reports.forget(group)
	delete(l.orders.last, group)
	delete(l.balancer.histories, group)
}

// recordDescriptors brings the layout up to the reports. A shard stays unrecorded until the layout
// shows its descriptor, so a write that fails loses nothing.
func (l *leadership) recordDescriptors(d *draft) {
	reports, recorded := &l.term.reports, map[base.OpID]bool{}
	for _, group := range reports.unrecordedShards() {
		if d.full() {
			return
		}
		reported, s := l.newest(group), l.layout.shards[group]
		if s != nil && (s.gone() || !reported.Newer(s.Descriptor)) {
			reports.markRecorded(group)
			if s.gone() {
				l.forget(group)
			}
			continue
		}
		op := l.layout.operations.holderOf(group, reported.Space.ID)
		switch rules := kinds[op.kind()]; {
		case recorded[op.id()]:
		case rules.applied != nil && rules.applied(l.view, op):
			recorded[op.id()] = true
			rules.record(l.view, d, op)
		case s != nil && reported.Span == s.Span:
			reported.Space = s.Space
			d.put(shardRow(reported, s.marks))
		case s == nil && group == base.ControllerGroup:
			reported.Space = controllerSpace()
			d.put(shardRow(reported, marks{}))
		default:
			l.logger.Warn("ignoring a report of a shard that no operation made", "shard", group, "epoch", reported.Epoch)
			reports.markRecorded(group)
			l.forget(group)
		}
	}
}
