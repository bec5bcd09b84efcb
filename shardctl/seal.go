package shardctl

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/shardd/shardd/internal/base"
	"github.com/shardd/shardd/internal/pb"
	"github.com/shardd/shardd/shardctl/layout"
	"github.com/shardd/shardd/shardctl/observe"
)

// A lock whose home is gone counts as aborted. So a space may go only once no lock in another space depends on one of
// its committed records. A drop first seals the space's shards, which then commit no more, and waits until each has
// resolved all that it has committed.

var dropRules = kindRules{
	drive:     func(r *run) driver { return &dropDriver{run: r, ordered: map[base.GroupID]observe.Tick{}} },
	committed: alwaysCommitted,
	tooLate:   "some shards may be sealed already, and commit no more transactions",
}

// needsSeal reports whether a space can share a transaction with another.
func needsSeal(l *layout.Layout, in *layout.Space) bool {
	if l.ClusterVersion() < base.ClusterV2 || in.FSM {
		return false
	}
	for _, other := range l.Named { // unordered: any will do
		if other != in && !other.FSM && !other.Hidden() {
			return true
		}
	}
	return false
}

// dropDriver seals a space's shards, and then drops it.
type dropDriver struct {
	*run
	// ordered has when each shard was last told to seal.
	ordered map[base.GroupID]observe.Tick
	// ready is set once no shard holds the drop up.
	ready bool
}

// finishDrop records a drop that is ready, if there is one. That ends the space's other operations, so the write must
// hold nothing else.
func (r *runner) finishDrop(d *layout.Draft) {
	for _, op := range r.Layout.Operations.Running {
		if driver, drops := r.runs[op.ID()].(*dropDriver); drops && driver.ready && d.Empty() {
			recordDrop(r.Layout, d, r.Layout.Spaces[op.SpaceID()], op.ID())
			d.Update(op.Done())
		}
	}
}

func (r *dropDriver) advance(_ *layout.Draft, op layout.Operation) layout.Operation {
	in := r.Layout.Spaces[op.SpaceID()]
	var obstacle string
	left, unanswered := 0, 0
	for s := range in.From("") {
		why := r.obstacle(s)
		if why == "" {
			continue
		}
		left, obstacle = left+1, cmp.Or(obstacle, why)
		if r.LeaderOf(s) == 0 || unanswered == upgradeWindow {
			continue
		}
		unanswered++
		if last, ordered := r.ordered[s.Group]; !ordered || r.Ticks-last >= repeatTicks {
			r.ordered[s.Group] = r.Ticks
			r.orders.once(s, &pb.Order{Wish: &pb.Order_Seal{Seal: &pb.Seal{}}})
		}
	}
	r.ready = left == 0
	if r.ready {
		r.wake()
	}
	r.waiting(0, "%s", cmp.Or(obstacle, "dropping"))
	return op
}

// obstacle says why a shard holds the drop up, or returns "". One that cannot answer does so only while some other
// space's locks are known to wait for a record of this one, so that a space which has lost its nodes can be dropped.
func (r *dropDriver) obstacle(s *layout.Shard) string {
	report := r.ReportOf(s)
	// A report from a later epoch may not cover a half that has no row yet.
	if report.GetBacklog().GetSealed() && base.Epoch(report.GetShard().GetEpoch()) <= s.Epoch {
		return ""
	}
	serves := r.LeaderOf(s) != 0 && report.GetParked() == "" && report.GetDispute() == ""
	if serves && base.ClusterVersionOf(report.GetFormat()) < base.ClusterV2 {
		return fmt.Sprintf("waiting for shard %d to reach cluster version %d", s.Group, base.ClusterV2)
	}
	stuck := !serves || len(report.GetStuck()) > len(s.Config.Voters)/2
	if !stuck || r.Ticks-r.began < r.Timeouts(sealTimeouts) || r.awaited(s.Space.ID) {
		return fmt.Sprintf("waiting for shard %d to finish the transactions that began there", s.Group)
	}
	return ""
}

// sealTimeouts is how many election timeouts a shard that cannot answer is given. By then the locks that wait for it
// have been reported.
const sealTimeouts = 3

// awaited reports whether a lock in another space waits for a record in this one.
func (r *dropDriver) awaited(space base.SpaceID) bool {
	for s := range r.Layout.UserShards() {
		if slices.Contains(r.ReportOf(s).GetBacklog().GetAwaitedHomes(), uint64(space)) {
			return true
		}
	}
	return false
}
