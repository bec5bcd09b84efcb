package shardctl

import (
	"fmt"
	"maps"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
)

// tracker is what the controller's leader has heard from one shard.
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
}

// shardReports is what the controller's leader has heard from all the shards.
type shardReports struct {
	trackers map[base.GroupID]*tracker
	// unrecorded holds the shards whose reported descriptor may be newer than the recorded one.
	unrecorded map[base.GroupID]bool
}

// reportNews says what a report has changed.
type reportNews struct {
	// newerDescriptor says that its descriptor is the newest so far.
	newerDescriptor bool
	// latest says that it has become the shard's latest report. The other fields are set only if it has.
	latest bool
	// previous is the report that it has replaced, or nil, and newSender says that another node sent that.
	previous  *pb.Report
	newSender bool
	// unblocked says that an order that had to wait for a leader, or for a replica to catch up, may work now.
	unblocked bool
}

func newShardReports() shardReports {
	return shardReports{trackers: map[base.GroupID]*tracker{}, unrecorded: map[base.GroupID]bool{}}
}

func (r *shardReports) track(group base.GroupID) *tracker {
	if r.trackers[group] == nil {
		r.trackers[group] = &tracker{}
	}
	return r.trackers[group]
}

// unrecordedShards returns the shards that may have a newer descriptor than the layout shows, by ID.
func (r *shardReports) unrecordedShards() []base.GroupID {
	return slices.Sorted(maps.Keys(r.unrecorded))
}

// markRecorded notes that the layout has nothing to learn from a shard's reports so far.
func (r *shardReports) markRecorded(group base.GroupID) { delete(r.unrecorded, group) }

// forget drops a shard's reports.
func (r *shardReports) forget(group base.GroupID) { delete(r.trackers, group) }

// newest returns the newest descriptor that a shard has reported, which is zero if there is none.
func (v *view) newest(group base.GroupID) base.Descriptor { return v.term.reports.track(group).newest }

// takeReport takes one report of a batch, with its descriptor. This node must lead the controller.
func (v *view) takeReport(from base.NodeID, batch *pb.Reports, report *pb.Report, d base.Descriptor) (news reportNews) {
	t := v.term.reports.track(d.Group)
	t.noteParking(from, batch, d, report.GetParked())
	if t.yieldsTo(from, batch, report, v.peers.byID[from]) {
		news = t.take(from, batch, report, v.ticks)
	}
	if d.Newer(t.newest) {
		t.newest, v.term.reports.unrecorded[d.Group], news.newerDescriptor = d, true, true
	}
	return news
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

func (t *tracker) take(from base.NodeID, batch *pb.Reports, report *pb.Report, now tick) reportNews {
	old, newSender := t.report, from != t.from
	if old.GetLeading() && !report.GetLeading() {
		t.resigned = now
	}
	t.report, t.from, t.boot, t.serial = report, from, batch.GetBoot(), batch.GetSerial()
	return reportNews{
		latest: true, previous: old, newSender: newSender,
		unblocked: report.GetLeading() && (!old.GetLeading() || newSender || !slices.Equal(report.GetBehind(), old.GetBehind())),
	}
}

// reportOf returns a shard's latest report. It is nil if there is none, as on any node but the leader.
func (v *view) reportOf(s *shard) *pb.Report {
	if v.term == nil || v.term.reports.trackers[s.Group] == nil {
		return nil
	}
	return v.term.reports.trackers[s.Group].report
}

// leaderOf returns the live node that leads a shard, or zero if none is known.
func (v *view) leaderOf(s *shard) base.NodeID {
	if !v.reportOf(s).GetLeading() {
		return 0
	}
	t := v.term.reports.trackers[s.Group]
	if !s.heldBy(t.from) || !v.Live(t.from) || v.restarted(t) {
		return 0
	}
	return t.from
}

// behind reports whether a node's replica of a shard lacks entries that have committed.
func (v *view) behind(s *shard, node base.NodeID) bool {
	return slices.Contains(v.reportOf(s).GetBehind(), uint64(node))
}

// hotKey returns the key that draws most of a shard's calls, if its leader says that one does.
func (v *view) hotKey(s *shard) ([]byte, bool) {
	if v.leaderOf(s) == 0 {
		return nil, false
	}
	key := v.reportOf(s).HotKey
	return key, key != nil
}

// unrecorded reports whether a shard may have a newer descriptor than the layout shows.
func (v *view) unrecorded(group base.GroupID) bool { return v.term.reports.unrecorded[group] }

func (v *view) restarted(t *tracker) bool {
	p := v.peers.byID[t.from]
	return p != nil && p.boot != t.boot
}

// leaderlessSince returns when a shard that has no live leader was last known to have one.
func (v *view) leaderlessSince(s *shard) tick {
	t := v.term.reports.track(s.Group)
	since := max(v.term.began, t.resigned)
	switch p := v.peers.byID[t.from]; {
	case p == nil || !t.report.GetLeading():
		return since
	case v.restarted(t):
		return max(since, p.booted)
	default:
		return max(since, p.heard)
	}
}

// electionGrace is how many election timeouts a shard may go without a leader before a request for it is
// refused for good: enough to notice a death, split a vote and elect.
const electionGrace = 5

// mayBeElecting reports whether a shard that has no live leader lost it so lately that one is still expected.
func (v *view) mayBeElecting(s *shard) bool {
	return v.ticks-v.leaderlessSince(s) < v.timeouts(electionGrace)
}

// lost says that a shard has no leader and most of its voters are retired, or returns "".
func (v *view) lost(s *shard) string {
	voters := nodesOf(s.Config.Voters)
	if !v.layout.beyondRepair(voters) || v.leaderOf(s) != 0 {
		return ""
	}
	return fmt.Sprintf("shard %d has lost its majority: its voters are %s", s.Group, v.nameList(voters))
}
