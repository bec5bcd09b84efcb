package shardctl

import (
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/wire"
)

// tracker is what the controller's leader has heard from one shard, and what it last told it.
type tracker struct {
	// newest is the newest descriptor in any report. Even a deposed leader's was committed.
	newest base.Descriptor

	// report is the one that best tells who leads, and the fields after it say where it came from.
	report       *pb.Report
	from         base.NodeID
	boot, serial uint64
	// resigned is when a leader last said that it had stopped.
	resigned tick
	parkings map[base.NodeID]parking

	ordered   orderKey
	orderedAt tick
	// steerUntil is when a create stops trying to give the shard its planned leader.
	steerUntil tick

	history
}

func (c *Controller) track(group base.GroupID) *tracker {
	t := c.lead.trackers[group]
	if t == nil {
		t = &tracker{}
		c.lead.trackers[group] = t
	}
	return t
}

func (c *Controller) receiveReports(from base.NodeID, reports *pb.Reports) {
	if c.lead == nil {
		return
	}
	for _, report := range reports.GetReports() {
		d := wire.DescriptorOf(report.GetShard())
		if len(d.Config.Voters) == 0 {
			continue
		}
		t := c.track(d.Group)
		if d.Newer(t.newest) {
			t.newest = d
			c.lead.ahead[d.Group] = struct{}{}
			if len(d.Config.Learners) > 0 {
				c.lead.unsettled[d.Group] = struct{}{}
			}
		}
		if report.GetLeading() && base.ClusterVersionOf(report.GetFormat()) < c.layout.clusterVersion() {
			c.lead.oldFormatSeen = true
		}
		t.noteParking(from, reports, d, report.GetParked())
		if t.yieldsTo(from, reports, report, c.peers.byID[from]) {
			c.weigh(t, from, report)
			t.take(from, reports, report, c.ticks)
		}
	}
	c.dirty = true
	seen := &pb.ReportsSeen{Serial: reports.GetSerial(), Boot: reports.GetBoot(), ControllerTerm: uint64(c.lead.term)}
	c.host.Send(from, &pb.Note{Body: &pb.Note_ReportsSeen{ReportsSeen: seen}})
}

// yieldsTo reports whether a report is later than the one held, as far as that can be told.
func (t *tracker) yieldsTo(from base.NodeID, batch *pb.Reports, report *pb.Report, sender *peer) bool {
	switch {
	case report.GetTerm() != t.report.GetTerm():
		return report.GetTerm() > t.report.GetTerm()
	case from != t.from:
		return !t.report.GetLeading()
	case batch.GetBoot() != t.boot:
		// A node that has led cannot lead in the same term after a restart, so a claim is the older, unless
		// it is the running process's. That one's predecessor may have reported a term that it never stored.
		return !report.GetLeading() || sender != nil && sender.boot == batch.GetBoot()
	default:
		return batch.GetSerial() >= t.serial
	}
}

func (t *tracker) take(from base.NodeID, batch *pb.Reports, report *pb.Report, now tick) {
	if t.report.GetLeading() && !report.GetLeading() {
		t.resigned = now
	}
	// An order that had to wait for a leader, or for a replica to catch up, may work now.
	if report.GetLeading() && (!t.report.GetLeading() || from != t.from || !slices.Equal(report.GetBehind(), t.report.GetBehind())) {
		t.ordered = orderKey{}
	}
	t.report, t.from, t.boot, t.serial = report, from, batch.GetBoot(), batch.GetSerial()
}

// reportOf returns a shard's latest report. It is nil if there is none, as on any node but the leader.
func (c *Controller) reportOf(s *shard) *pb.Report {
	if c.lead == nil || c.lead.trackers[s.Group] == nil {
		return nil
	}
	return c.lead.trackers[s.Group].report
}

// leaderOf returns the live node that leads a shard, or zero if none is known.
func (c *Controller) leaderOf(s *shard) base.NodeID {
	if !c.reportOf(s).GetLeading() {
		return 0
	}
	t := c.lead.trackers[s.Group]
	if !s.heldBy(t.from) || !c.host.Live(t.from) || c.restarted(t) {
		return 0
	}
	return t.from
}

// behind reports whether a node's replica of a shard lacks entries that have committed.
func (c *Controller) behind(s *shard, node base.NodeID) bool {
	return slices.Contains(c.reportOf(s).GetBehind(), uint64(node))
}

// hotKey returns the key that draws most of a shard's calls, if its leader says that one does.
func (c *Controller) hotKey(s *shard) ([]byte, bool) {
	if c.leaderOf(s) == 0 {
		return nil, false
	}
	key := c.reportOf(s).HotKey
	return key, key != nil
}

// unrecorded reports whether a shard may have a newer descriptor than the layout shows.
func (c *Controller) unrecorded(s *shard) bool {
	_, ahead := c.lead.ahead[s.Group]
	return ahead
}

func (c *Controller) restarted(t *tracker) bool {
	p := c.peers.byID[t.from]
	return p != nil && p.boot != t.boot
}

// leaderlessSince returns when a shard that has no live leader was last known to have one.
func (c *Controller) leaderlessSince(s *shard) tick {
	t := c.track(s.Group)
	since := max(c.lead.began, t.resigned)
	switch p := c.peers.byID[t.from]; {
	case p == nil || !t.report.GetLeading():
		return since
	case c.restarted(t):
		return max(since, p.booted)
	default:
		return max(since, p.heard)
	}
}

// recordDescriptors brings the layout up to the reports. A shard stays in ahead until the layout
// shows its descriptor, so a write that fails loses nothing.
func (c *Controller) recordDescriptors(d *draft) {
	recorded := map[base.OpID]bool{}
	for _, group := range slices.Sorted(maps.Keys(c.lead.ahead)) {
		if d.full() {
			return
		}
		reported, s := c.track(group).newest, c.layout.shards[group]
		if s != nil && (s.gone() || !reported.Newer(s.Descriptor)) {
			delete(c.lead.ahead, group)
			if s.gone() {
				delete(c.lead.trackers, group)
			}
			continue
		}
		op := c.layout.operations.holderOf(group, reported.Space.ID)
		switch {
		case recorded[op.id()]:
		case c.splitApplied(op):
			recorded[op.id()] = true
			c.recordHalves(d, op)
		case c.mergeApplied(op):
			recorded[op.id()] = true
			c.recordMerge(d, op)
		case s != nil && reported.Span == s.Span:
			reported.Space = s.Space
			d.put(shardRow(reported, s.marks))
		case s == nil && group == base.ControllerGroup:
			reported.Space = controllerSpace()
			d.put(shardRow(reported, marks{}))
		default:
			c.opts.Logger.Warn("ignoring a report of a shard that no operation made", "shard", group, "epoch", reported.Epoch)
			delete(c.lead.ahead, group)
			delete(c.lead.trackers, group)
		}
	}
}
