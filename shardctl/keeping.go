package shardctl

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/internal/refusal"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
	"github.com/shardd/shardd/shardctl/words"
)

// A space's row says for how long it keeps its changes, and each of its shards takes that setting through its log.

var setRules = kindRules{
	drive:     func(r *run) driver { return &setDriver{run: r} },
	committed: alwaysCommitted,
	tooLate:   "some shards may have the setting already; set it again instead",
}

// checkKeep refuses a time for which a space cannot keep its changes.
func checkKeep(l *layout.Layout, row *pb.SpaceRow, keepMs uint64) *refusal.Error {
	switch {
	case keepMs == 0:
		return nil
	case keepMs < uint64(base.MinKeepChanges.Milliseconds()) || keepMs > uint64(base.MaxKeepChanges.Milliseconds()):
		return refusal.New(refusal.Invalid, "--keep-changes must be from 1s to 720h, or 0 to keep none")
	case row.GetSpace().GetFsm():
		return refusal.New(refusal.Invalid, "machine %q is an FSM, which has no keys, so its spaces cannot keep changes", row.GetSpace().GetMachine())
	case l.ClusterVersion() < base.ClusterV2:
		return refusal.NeedsV2("--keep-changes")
	default:
		return nil
	}
}

// nextKeeping returns the setting that is to follow a row's. Its serial comes from the clock, so that it is above those
// of any settings that a recovery has lost.
func nextKeeping(v *observe.View, d *layout.Draft, row *pb.SpaceRow, keepMs uint64) *pb.Keeping {
	last := row.GetKeeping()
	if last == nil && keepMs == 0 {
		return nil
	}
	history := xxhash.Sum64String(fmt.Sprint(v.ClusterID, row.GetSpace().GetId(), row.GetCreated())) | 1
	return &pb.Keeping{KeepUs: int64(keepMs) * 1000, Serial: max(uint64(d.Now), last.GetSerial()+1), History: cmp.Or(last.GetHistory(), history)}
}

// describeKeeping is the part of a plan that tells of a row's setting.
func describeKeeping(row *pb.SpaceRow) string {
	if keep := time.Duration(row.GetKeeping().GetKeepUs()) * time.Microsecond; keep > 0 {
		return fmt.Sprintf(", keeping its changes for %s", keep)
	}
	return ""
}

// keepers brings shards to their spaces' settings. It goes by reports, and not by operations, since a recovery may make
// a shard that has none.
type keepers struct {
	*observe.View
	orders *orders
	// behind holds the shards that may lack their setting, and next is when they are next told.
	behind map[base.GroupID]bool
	next   observe.Tick
	// later has the settings that shards have reported, and that a recovery has lost from their spaces' rows.
	later map[base.SpaceID]*pb.Keeping
}

// lacks reports whether some of a shard's recorded span may lack its space's setting. A report from a later epoch may
// not cover a half that has no row yet.
func (k *keepers) lacks(s *layout.Shard) bool {
	report, serial := k.ReportOf(s), s.Owner.Row.GetKeeping().GetSerial()
	return serial != 0 && (report.GetKeeping().GetSerial() < serial || base.Epoch(report.GetShard().GetEpoch()) > s.Epoch)
}

func (k *keepers) noteReport(d base.Descriptor, report *pb.Report) {
	in := k.Layout.Spaces[d.Space.ID]
	if in == nil {
		return
	}
	switch reported := report.GetKeeping(); {
	case reported.GetSerial() < in.Row.GetKeeping().GetSerial():
		k.behind[d.Group] = true
	case reported.GetSerial() > max(in.Row.GetKeeping().GetSerial(), k.later[in.ID].GetSerial()):
		k.later[in.ID] = reported
	}
}

// adopt records a setting that a shard has and its space's row lacks, and has the other shards take it. The draft must be empty.
func (k *keepers) adopt(d *layout.Draft) {
	for _, id := range slices.Sorted(maps.Keys(k.later)) {
		in := k.Layout.Spaces[id]
		if in == nil || in.Row.GetGone() {
			delete(k.later, id)
			continue
		}
		if k.later[id].GetSerial() > in.Row.GetKeeping().GetSerial() {
			row := proto.CloneOf(in.Row)
			row.Keeping = k.later[id]
			d.Put(layout.SpaceRow(row))
			return
		}
		delete(k.later, id)
		for s := range in.From("") {
			k.behind[s.Group] = true
		}
	}
}

// order tells a window of the shards that are behind.
func (k *keepers) order() {
	if len(k.behind) == 0 || k.Ticks < k.next {
		return
	}
	k.next = k.Ticks + 1
	ordered := 0
	for _, group := range slices.Sorted(maps.Keys(k.behind)) {
		switch s := k.Layout.Shards[group]; {
		case s == nil && k.Unrecorded(group):
		case s == nil || s.Gone() || !k.lacks(s):
			delete(k.behind, group)
		case k.LeaderOf(s) != 0 && ordered < upgradeWindow:
			ordered++
			k.orders.once(s, &pb.Order{Wish: &pb.Order_Keep{Keep: s.Owner.Row.GetKeeping()}})
		}
	}
}

// setDriver waits until all of a space's shards have its setting.
type setDriver struct {
	*run
	// recount is when it next looks at the shards.
	recount observe.Tick
}

func (r *setDriver) advance(_ *layout.Draft, op layout.Operation) layout.Operation {
	if r.Ticks < r.recount {
		return op
	}
	r.recount = r.Ticks + 1
	var lost string
	behind, hopeless := 0, 0
	for s := range r.Layout.Spaces[op.SpaceID()].From("") {
		if !r.keepers.lacks(s) {
			continue
		}
		behind, r.keepers.behind[s.Group] = behind+1, true
		if why := r.Lost(s); why != "" {
			lost, hopeless = why, hopeless+1
		}
	}
	switch behind {
	case 0:
		return op.Done()
	case hopeless:
		return op.Failed(lost + "; every shard that has a majority has the setting")
	}
	r.waiting(max(0, int(op.GetStatus().GetSteps())-behind), "waiting for %s", words.Count(behind, "shard"))
	return op
}
