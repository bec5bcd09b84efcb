package observe

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/layout"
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
	resigned Tick
	parkings map[base.NodeID]parking
}

// ShardReports is what the controller's leader has heard from all the shards.
type ShardReports struct {
	trackers map[base.GroupID]*tracker
	// unrecorded holds the shards whose reported descriptor may be newer than the recorded one.
	unrecorded map[base.GroupID]bool
}

// ReportNews says what a report has changed.
type ReportNews struct {
	// NewerDescriptor says that its descriptor is the newest so far.
	NewerDescriptor bool
	// Latest says that it has become the shard's latest report. The other fields are set only if it has.
	Latest bool
	// Previous is the report that it has replaced, or nil, and NewSender says that another node sent that.
	Previous  *pb.Report
	NewSender bool
	// Unblocked says that an order that had to wait for a leader, or for a replica to catch up, may work now.
	Unblocked bool
}

func newShardReports() ShardReports {
	return ShardReports{trackers: map[base.GroupID]*tracker{}, unrecorded: map[base.GroupID]bool{}}
}

func (r *ShardReports) track(group base.GroupID) *tracker {
	if r.trackers[group] == nil {
		r.trackers[group] = &tracker{}
	}
	return r.trackers[group]
}

// UnrecordedShards returns the shards that may have a newer descriptor than the layout shows, by ID.
func (r *ShardReports) UnrecordedShards() []base.GroupID {
	return slices.Sorted(maps.Keys(r.unrecorded))
}

// MarkRecorded notes that the layout has nothing to learn from a shard's reports so far.
func (r *ShardReports) MarkRecorded(group base.GroupID) { delete(r.unrecorded, group) }

// Forget drops a shard's reports.
func (r *ShardReports) Forget(group base.GroupID) { delete(r.trackers, group) }

// Newest returns the newest descriptor that a shard has reported, which is zero if there is none.
func (v *View) Newest(group base.GroupID) base.Descriptor { return v.Term.Reports.track(group).newest }

// TakeReport takes one report of a batch, with its descriptor. This node must lead the controller.
func (v *View) TakeReport(from base.NodeID, batch *pb.Reports, report *pb.Report, d base.Descriptor) (news ReportNews) {
	t := v.Term.Reports.track(d.Group)
	t.noteParking(from, batch, d, report.GetParked())
	if t.yieldsTo(from, batch, report, v.Peers.byID[from]) {
		news = t.take(from, batch, report, v.Ticks)
	}
	if d.Newer(t.newest) {
		t.newest, v.Term.Reports.unrecorded[d.Group], news.NewerDescriptor = d, true, true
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
		// A node that has led cannot lead in the same term after a restart, so a report that it leads is the older,
		// unless it is the running process's. That one's predecessor may have reported a term that it
		// never stored.
		return !report.GetLeading() || sender != nil && sender.boot == batch.GetBoot()
	default:
		return batch.GetSerial() >= t.serial
	}
}

func (t *tracker) take(from base.NodeID, batch *pb.Reports, report *pb.Report, now Tick) ReportNews {
	old, newSender := t.report, from != t.from
	if old.GetLeading() && !report.GetLeading() {
		t.resigned = now
	}
	t.report, t.from, t.boot, t.serial = report, from, batch.GetBoot(), batch.GetSerial()
	return ReportNews{
		Latest: true, Previous: old, NewSender: newSender,
		Unblocked: report.GetLeading() && (!old.GetLeading() || newSender ||
			!slices.Equal(report.GetBehind(), old.GetBehind())),
	}
}

// ReportOf returns a shard's latest report. It is nil if there is none, as on any node but the leader.
func (v *View) ReportOf(s *layout.Shard) *pb.Report {
	if v.Term == nil || v.Term.Reports.trackers[s.Group] == nil {
		return nil
	}
	return v.Term.Reports.trackers[s.Group].report
}

// LeaderOf returns the live node that leads a shard, or zero if none is known.
func (v *View) LeaderOf(s *layout.Shard) base.NodeID {
	if !v.ReportOf(s).GetLeading() {
		return 0
	}
	t := v.Term.Reports.trackers[s.Group]
	if !s.HeldBy(t.from) || !v.Live(t.from) || v.restarted(t) {
		return 0
	}
	return t.from
}

// Behind reports whether a node's replica of a shard lacks entries that have committed.
func (v *View) Behind(s *layout.Shard, node base.NodeID) bool {
	return slices.Contains(v.ReportOf(s).GetBehind(), uint64(node))
}

// HotKey returns the key that draws most of a shard's calls, if its leader says that one does.
func (v *View) HotKey(s *layout.Shard) ([]byte, bool) {
	if v.LeaderOf(s) == 0 {
		return nil, false
	}
	key := v.ReportOf(s).HotKey
	return key, key != nil
}

// Unrecorded reports whether a shard may have a newer descriptor than the layout shows.
func (v *View) Unrecorded(group base.GroupID) bool { return v.Term.Reports.unrecorded[group] }

func (v *View) restarted(t *tracker) bool {
	p := v.Peers.byID[t.from]
	return p != nil && p.boot != t.boot
}

// leaderlessSince returns when a shard that has no live leader was last known to have one.
func (v *View) leaderlessSince(s *layout.Shard) Tick {
	t := v.Term.Reports.track(s.Group)
	since := max(v.Term.began, t.resigned)
	switch p := v.Peers.byID[t.from]; {
	case p == nil || !t.report.GetLeading():
		return since
	case v.restarted(t):
		return max(since, p.booted)
	default:
		return max(since, p.heard)
	}
}

// ElectionGrace is how many election timeouts a shard may go without a leader before a request for it is
// refused for good: enough to notice a death, split a vote and elect.
const ElectionGrace = 5

// MayBeElecting reports whether a shard that has no live leader lost it so lately that one is still expected.
func (v *View) MayBeElecting(s *layout.Shard) bool {
	return v.Ticks-v.leaderlessSince(s) < v.Timeouts(ElectionGrace)
}

// Lost says that a shard has no leader and most of its voters are retired, or returns "".
func (v *View) Lost(s *layout.Shard) string {
	voters := layout.NodesOf(s.Config.Voters)
	if !v.Layout.BeyondRepair(voters) || v.LeaderOf(s) != 0 {
		return ""
	}
	return fmt.Sprintf("shard %d has lost its majority: its voters are %s", s.Group, v.NameList(voters))
}

// TimeAhead returns how far a shard's time is ahead of its leader's clock, as far as that is known.
func (v *View) TimeAhead(s *layout.Shard) time.Duration {
	if !v.ReportOf(s).GetLeading() {
		return 0
	}
	return time.Duration(v.ReportOf(s).GetAhead()) * time.Microsecond
}

// TimesApart reports whether two shards keep different times. A merge takes the later, which would
// fire the other shard's timers early.
func (v *View) TimesApart(a, b *layout.Shard) bool {
	return (v.TimeAhead(a) - v.TimeAhead(b)).Abs() > base.MaxStandstill
}
