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
// resolved all that it has committed. It also waits for their messages to other spaces, until those are overdue.

var dropRules = kindRules{
	drive:     func(r *run) driver { return &dropDriver{run: r, ordered: map[base.GroupID]sealOrder{}} },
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
	ordered map[base.GroupID]sealOrder
	// awaitedAt is when a lock in another space could last have been waiting for this one, for all that is known.
	awaitedAt observe.Tick
	// ready is set once no shard holds the drop up.
	ready bool
}

// sealOrder is when a shard was first and last told to seal.
type sealOrder struct{ first, last observe.Tick }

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
	// A look at every other shard is worth its cost only while one of these may have to be passed over.
	if !r.anySilent(in) || r.mayBeAwaited(in.ID) {
		r.awaitedAt = r.Ticks
	}
	var obstacle string
	unanswered := 0
	for s := range in.From("") {
		why := r.obstacle(s)
		obstacle = cmp.Or(obstacle, why)
		if why == "" || r.LeaderOf(s) == 0 || unanswered == upgradeWindow {
			continue
		}
		unanswered++
		order, ordered := r.ordered[s.Group]
		if !ordered {
			order.first = r.Ticks
		}
		if !ordered || r.Ticks-order.last >= repeatTicks {
			r.ordered[s.Group] = sealOrder{order.first, r.Ticks}
			r.orders.once(s, &pb.Order{Wish: &pb.Order_Seal{Seal: &pb.Seal{}}})
		}
	}
	r.ready = obstacle == ""
	if r.ready {
		r.wake()
	}
	r.waiting(0, "%s", cmp.Or(obstacle, "dropping"))
	return op
}

// sealTimeouts is how many election timeouts it takes to be sure that a shard cannot answer, and that no lock waits for
// it. A leader reports a lock within two.
const sealTimeouts = 3

// obstacle says why a shard holds the drop up, or returns "". One that cannot answer is passed over once no lock in
// another space can be waiting for it, so that a space which has lost its nodes can be dropped.
func (r *dropDriver) obstacle(s *layout.Shard) string {
	switch patience := r.Timeouts(sealTimeouts); {
	case r.sealed(s):
		return ""
	case !r.silent(s) || r.Ticks-max(r.began, r.ordered[s.Group].first) < patience:
		return fmt.Sprintf("waiting for shard %d to finish the transactions and messages that began there", s.Group)
	case r.Ticks-r.awaitedAt < patience:
		return fmt.Sprintf("waiting for shard %d, which does not answer and may have decided a transaction in another space", s.Group)
	default:
		return ""
	}
}

// sealed reports whether a shard has finished all that it owes other spaces. A report from a later epoch may not cover a
// half that has no row yet.
func (r *dropDriver) sealed(s *layout.Shard) bool {
	report := r.ReportOf(s)
	return report.GetBacklog().GetSealed() && base.Epoch(report.GetShard().GetEpoch()) <= s.Epoch
}

// silent reports whether a shard that is not sealed cannot serve, or has left its order unanswered for an election timeout.
func (r *dropDriver) silent(s *layout.Shard) bool {
	report := r.ReportOf(s)
	if r.LeaderOf(s) == 0 || report.GetParked() != "" || report.GetDispute() != "" {
		return true
	}
	order, ordered := r.ordered[s.Group]
	return ordered && !report.GetBacklog().GetSealing() && r.Ticks-order.first >= r.Timeouts(1)
}

func (r *dropDriver) anySilent(in *layout.Space) bool {
	for s := range in.From("") {
		if !r.sealed(s) && r.silent(s) {
			return true
		}
	}
	return false
}

// mayBeAwaited reports whether a lock in another space waits for a record in this one, or some shard cannot say.
// Spaces that are still being made, or are being dropped too, do not count: one may be stuck for this very drop.
func (r *dropDriver) mayBeAwaited(space base.SpaceID) bool {
	passing := map[base.SpaceID]bool{}
	for _, op := range r.Layout.Operations.Running {
		if op.Kind() == layout.KindCreate || op.Kind() == layout.KindDrop {
			passing[op.SpaceID()] = true
		}
	}
	for s := range r.Layout.UserShards() {
		if in := r.Layout.Spaces[s.Space.ID]; passing[in.ID] || in.FSM || in.Hidden() {
			continue
		}
		if r.LeaderOf(s) == 0 || slices.Contains(r.ReportOf(s).GetBacklog().GetAwaitedHomes(), uint64(space)) {
			return true
		}
	}
	return false
}
